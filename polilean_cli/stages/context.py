"""What the pipeline hands to polilean's stages."""

from polilean_cli.pipeline.stage import Context
from polilean_cli.study.settings import Study

StageContext = Context[Study]
