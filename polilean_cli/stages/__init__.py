"""One module a stage: it declares what it reads and writes, then reads artifacts, calls the layers below and saves.

A stage imports what does the work inside its functions, so that `status` and a run with nothing to do stay quick.
"""
