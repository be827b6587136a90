import asyncio

import pytest


class Blocking:
    def invoke(self, runnable, *args, **options):
        return runnable.invoke(*args, **options)

    def stream(self, runnable, *args, **options):
        return list(runnable.stream(*args, **options))

    def batch(self, runnable, *args, **options):
        return runnable.batch(*args, **options)


class Awaiting:
    def __init__(self, runner):
        self.run = runner.run

    def invoke(self, runnable, *args, **options):
        return self.run(runnable.ainvoke(*args, **options))

    def stream(self, runnable, *args, **options):
        async def collect():
            return [part async for part in runnable.astream(*args, **options)]

        return self.run(collect())

    def batch(self, runnable, *args, **options):
        return self.run(runnable.abatch(*args, **options))


@pytest.fixture(scope="package")
def runner():
    """One loop for all tests, because the providers' packages cache their async HTTP clients."""
    runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
    yield runner
    runner.close()


@pytest.fixture(params=["sync", "async"])
def mode(request, runner):
    return Blocking() if request.param == "sync" else Awaiting(runner)


@pytest.fixture(scope="package")
def providers():
    from tests.ecosystem.providers.server import serving

    with serving() as server:
        yield server


@pytest.fixture
def server(providers):
    providers.reset()
    yield providers
    assert providers.script == []
