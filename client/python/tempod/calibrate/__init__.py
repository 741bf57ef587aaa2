"""Times one rank's expert pipeline, for `tempoctl fit`. See docs/profiles.md.

    from tempod.calibrate.kernels import open_pipeline
    from tempod.calibrate.shape import Shape
    from tempod.calibrate.timer import time_us

    pipeline = open_pipeline("torch", Shape(hidden=7168, ffn=2048, dtype="fp8"), "cuda")
    time_us(pipeline, pipeline.layouts[0], tokens=[3, 0, 200])

Nothing is imported here, so that the command line can report a missing torch in one line.
"""
