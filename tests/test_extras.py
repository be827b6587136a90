import pytest

from plait.extras import MissingExtraError, require_extra


def test_the_error_installs_the_packages_of_each_extra_and_needs_no_clone():
    with pytest.raises(MissingExtraError) as caught:
        require_extra("otel,postgres", "json", "not_a_module")
    problem, _, command = str(caught.value).partition(" Run: ")
    assert problem == "This needs the 'otel,postgres' extra (not_a_module is not installed)."
    assert [word.partition(">=")[0] for word in command.split()] == [
        "pip",
        "install",
        '"opentelemetry-api',
        '"psycopg[binary,pool]',
    ]
