"""Work distributed over a real Dask cluster of separate processes."""

import os
from collections import Counter

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import surrogates as sg
from surrogates._utils.parallel import run_tasks

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, protocol="tcp", host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = rng.random((900, 3))
    return X, np.sin(5 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * rng.normal(size=900)


def run_on_cluster(client, job):
    """Return the result of `job`, and check that both workers ran tasks of it."""

    client.wait_for_workers(2)
    with distributed.get_task_stream(client) as stream, joblib.parallel_config(backend="dask"):
        result = job()
    assert len({task["worker"] for task in stream.data if task["key"].startswith(("batch", "mixed"))}) == 2
    return result


def test_local_gp_predictions_equal_serial_results(client, table):
    model = sg.LocalGP(neighbors=20, kernel="matern52").fit(*table)
    queries = np.random.default_rng(1).random((6000, 3))
    distributed_result = run_on_cluster(client, lambda: model.predict(queries, return_std=True))
    np.testing.assert_array_equal(
        distributed_result, model.set_params(n_jobs=1).predict(queries, return_std=True)
    )


def test_cluster_kriging_fit_equals_serial_result(client, table):
    distributed_result = run_on_cluster(client, lambda: sg.ClusterKriging(8, kernel="matern52").fit(*table))
    serial = sg.ClusterKriging(8, kernel="matern52", n_jobs=1).fit(*table)
    np.testing.assert_allclose(distributed_result.predict(table[0]), serial.predict(table[0]), atol=1e-10)


def test_cross_validate_and_compare_equal_serial_results(client, table):
    X, y = table[0][:150], table[1][:150]
    models = {"Kriging": sg.Kriging("matern52"), "LOESS": sg.LOESS(0.3)}
    serial = sg.compare(X, y, models, cv=6, n_jobs=1)
    distributed_result = run_on_cluster(client, lambda: sg.compare(X, y, models, cv=6))
    np.testing.assert_allclose(distributed_result.table["rmse"], serial.table["rmse"], rtol=1e-10)
    folds = run_on_cluster(client, lambda: sg.cross_validate(models["Kriging"], X, y, cv=6))
    np.testing.assert_allclose(folds.predictions, serial.results["Kriging"].predictions, atol=1e-10)


def test_nested_parallelism_runs_on_the_cluster(client, table):
    X, y = table[0][:60], table[1][:60]
    distributed_result = run_on_cluster(
        client, lambda: sg.cross_validate(sg.LOESS(0.5, n_jobs=2), X, y, cv=2)
    )
    np.testing.assert_allclose(
        distributed_result.predictions, sg.cross_validate(sg.LOESS(0.5), X, y, cv=2).predictions
    )


def test_workers_impute_category_missing_from_training_fold(client, table):
    X = pd.DataFrame(np.tile(table[0], (5, 1))).assign(kind=np.repeat(["a", "b", "c"], [50, 50, 4400]))
    y, fold = np.tile(table[1], 5), [(np.arange(100), np.arange(100, 4500))]
    with joblib.parallel_config(backend="dask"):
        distributed_result = sg.cross_validate(sg.LOESS(0.5, n_jobs=2), X, y, cv=fold)
    serial = sg.cross_validate(sg.LOESS(0.5, n_jobs=1), X, y, cv=fold)
    np.testing.assert_allclose(distributed_result.predictions, serial.predictions)


def test_shared_arguments_are_sent_to_each_worker_once(client, tmp_path):
    log = tmp_path / "arrivals"

    class DeserializationLogger:
        def __init__(self, values):
            self.values = values

        def __setstate__(self, state):
            with log.open("a") as file:
                print(os.getpid(), file=file)
            vars(self).update(state)

    data = DeserializationLogger(np.arange(100_000.0))
    tasks = [(data, (len, [index])) for index in range(40)]  # Dask would interpret the tuple as a task
    results = run_on_cluster(
        client,
        lambda: list(
            run_tasks(
                lambda shared, task_argument: shared.values[task_argument[1][0]], tasks, None, "Looking up"
            )
        ),
    )
    assert results == list(range(40))
    workers = client.run(os.getpid).values()
    assert Counter(map(int, log.read_text().split())) == dict.fromkeys(workers, 1)


def test_worker_exception_propagates_to_the_caller(client, table):
    with joblib.parallel_config(backend="dask"), pytest.raises(ValueError, match="span must be"):
        sg.cross_validate(sg.LOESS(span=2), *table, cv=4)


def test_a_job_finishes_after_a_worker_is_killed(client, table, tmp_path):
    crash_marker, parent_pid = tmp_path / "death", os.getpid()

    class CrashingRegressor(LinearRegression):
        def fit(self, X, y):
            if os.getpid() != parent_pid and not crash_marker.exists():
                crash_marker.write_text(str(os.getpid()))
                os._exit(1)
            return super().fit(X, y)

    workers = client.run(os.getpid).values()
    with joblib.parallel_config(backend="dask"):
        distributed_result = sg.cross_validate(CrashingRegressor(), *table)
    assert int(crash_marker.read_text()) in workers
    np.testing.assert_allclose(
        distributed_result.predictions, sg.cross_validate(LinearRegression(), *table).predictions
    )


def test_cluster_with_one_thread_gives_the_serial_result(table):
    options = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None, "processes": False}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
        joblib.parallel_config(backend="dask", client=client),
    ):
        result = sg.cross_validate(LinearRegression(), *table)
    np.testing.assert_allclose(result.predictions, sg.cross_validate(LinearRegression(), *table).predictions)
