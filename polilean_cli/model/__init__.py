"""The whole method, as arrays in and arrays out. Its entry point is `method.estimate`.

Nothing here touches a file or sees the study. docs/method.md gives the equations, and docs/glossary.md the terms.
"""
