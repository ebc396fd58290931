from tests.processes import output_of


def test_without_a_cluster_the_executor_says_so_and_starts_none(tmp_path):
    script = """
        import ray
        import feedline.dataset as ds

        def refuse(*args, **kwargs):
            raise SystemExit("a cluster would have been started")

        ray.init = refuse
        ds.config.set_executor("ray")
        try:
            next(iter(ds.NumpySlicesDataset([1, 2]).map(abs, python_multiprocessing=True)))
        except ds.PipelineError as error:
            print(error)
    """
    assert "Call ray.init() first" in output_of(tmp_path, script)
