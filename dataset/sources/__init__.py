"""The datasets that pipelines start from."""
