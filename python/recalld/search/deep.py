"""The transformer stage of `query`."""


class DeepStage:
    is_loaded = False
    fault = None

    def __init__(self, instance, library): ...
    def configure(self, config): ...
    def pending(self, tracked):
        return 0

    def stop(self): ...
