import gc
import tempfile

import jax
import matplotlib
import pytest
from hypothesis import HealthCheck, settings

matplotlib.use("Agg")
gc.set_threshold(50_000, 20, 20)  # Tracing makes so many objects that collecting them is a tenth of the time.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=8,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _compile_cache(request):
    """Compiling is most of the run time, so workers and later runs share what is compiled."""
    cache = getattr(request.config, "cache", None)
    folder = str(cache.mkdir(f"jax-{jax.__version__}")) if cache else tempfile.mkdtemp()
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@pytest.fixture(scope="session")
def _compiled():
    events = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            events.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    return events


@pytest.fixture
def compilations(_compiled):
    """What JAX has compiled since the test began, or since it cleared this list."""
    _compiled.clear()
    return _compiled
