import subprocess
import sys


def test_every_path_resolves_and_loads_none_of_the_peers_code(python):
    python("""
        from importlib import import_module
        from plait.compat.paths import PATHS

        for path in PATHS:
            exec(f"from {path} import *", found := {})
            assert found.keys() - {"__builtins__"} == set(dir(import_module(path))), path
        peers = [module for name, module in sys.modules.items() if name.split(".")[0] in ("langgraph", "langchain")]
        assert len(peers) == len(PATHS) and not any(hasattr(module, "__file__") for module in peers)

        import langchain, langgraph, plait.checkpoint, plait.store
        assert langchain.agents.AgentState is plait.agents.AgentState
        assert langchain.__version__.startswith("1.")
        assert langgraph.channels.EphemeralValue is plait.EphemeralValue
        assert langgraph.checkpoint.postgres.PostgresSaver is plait.checkpoint.PostgresSaver
        assert langgraph.checkpoint.postgres.aio.AsyncPostgresSaver is plait.checkpoint.AsyncPostgresSaver
        assert langgraph.store.postgres.PostgresStore is plait.store.PostgresStore
        assert langgraph.store.postgres.aio.AsyncPostgresStore is plait.store.AsyncPostgresStore

        try:
            from langchain.embeddings import init_embeddings
        except ImportError as error:
            assert not INSTALLED and "Install langchain" in str(error)
        else:
            assert init_embeddings.__module__ == "langchain.embeddings.base"
    """)


def test_what_is_missing_is_named_with_a_way_out(python):
    asked = {
        "from langgraph.pregel import NodeBuilder": "langgraph.pregel.NodeBuilder. Build graphs with StateGraph",
        "import langgraph.prebuilt; langgraph.prebuilt.ValidationNode": "ValidationNode. Use ToolNode",
        "from langgraph.channels import AnyValue": "Annotated[type, reducer]",
        "from langgraph._internal._scratchpad import PregelScratchpad": "private to LangGraph",
        "from langgraph.checkpoint.base import LATEST_VERSION": "store another format",
        "from langgraph.checkpoint.serde.encrypted import EncryptedSerializer as E; E.from_pycryptodome_aes()": "disk",
        "from langchain.agents import AgentExecutor": "langchain.agents.AgentExecutor",
        "from langchain.agents.middleware import ShellToolMiddleware as S; S()": "sandbox",
    }
    errors = python(f"""
        for statement in {list(asked)}:
            try:
                exec(statement)
            except (ImportError, AttributeError, TypeError) as error:
                print(error)
    """).splitlines()
    for error, expected in zip(errors, asked.values(), strict=True):
        assert error.startswith("Plait does not offer ") and expected in error


def test_a_program_can_ask_whether_an_optional_package_is_installed(python):
    python("""
        assert find_spec("langgraph.checkpoint.redis") is None and find_spec("langgraph.checkpoint.memory")
        try:
            import langgraph.store.redis
        except ModuleNotFoundError as error:
            missing = error.name
        assert missing == "langgraph.store.redis"
        assert not INSTALLED or find_spec("langchain.chains") is None
    """)


def test_a_checkpointer_written_for_langgraph_can_be_defined_but_not_used(python):
    error = python("""
        from langgraph.checkpoint.base import BaseCheckpointSaver
        from langgraph.checkpoint.memory import InMemorySaver

        class TapeSaver(BaseCheckpointSaver[str]):
            def __init__(self, tape):
                super().__init__(serde=None)

        def build(saver: BaseCheckpointSaver | None): ...

        assert isinstance(InMemorySaver(), BaseCheckpointSaver) and issubclass(TapeSaver, BaseCheckpointSaver)
        assert not isinstance(InMemorySaver(), TapeSaver) and not isinstance(True, BaseCheckpointSaver)
        from langgraph.graph import START, StateGraph
        try:
            StateGraph(dict).add_node("a", print).add_edge(START, "a").compile(TapeSaver("reel"))
        except TypeError as error:
            print(error)
    """)
    assert "Invalid checkpointer provided: __main__.TapeSaver" in error and "plait threads import" in error


def run_python(source):
    return subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)


def test_installing_late_warns_once_and_langgraphs_own_saver_is_refused():
    done = run_python("""
from langgraph.checkpoint.memory import InMemorySaver
import plait.compat
plait.compat.install()
from langgraph.graph import START, MessagesState, StateGraph
plait.compat.install()
StateGraph(MessagesState).add_node("a", print).add_edge(START, "a").compile(InMemorySaver())
""")
    assert done.stderr.count("LangGraph was imported before") == 1
    last = done.stderr.splitlines()[-1]
    assert "langgraph.checkpoint.memory.InMemorySaver" in last and "plait threads import" in last


def test_a_plain_graph_stays_light():
    done = run_python("""
import sys, plait.compat
plait.compat.install()
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.constants import END
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt
print({"langchain_core", "pydantic"} & sys.modules.keys())
""")
    assert done.stdout == "set()\n", done.stderr


def test_what_other_packages_add_to_langgraph_is_imported_and_a_store_of_theirs_works(python, tmp_path):
    for kind in ("checkpoint", "store"):
        (tmp_path / "langgraph" / kind / "tape").mkdir(parents=True)
        (tmp_path / "langgraph" / kind / "tape" / "__init__.py").write_text("from .base import *")
    (tmp_path / "langgraph/checkpoint/tape/base.py").write_text("""
from langgraph.checkpoint.base import WRITES_IDX_MAP, BaseCheckpointSaver, Checkpoint, get_checkpoint_id
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
class TapeSaver(BaseCheckpointSaver[str]): ...
""")
    (tmp_path / "langgraph/store/tape/base.py").write_text("""
from langgraph.store.base.batch import AsyncBatchedBaseStore
class TapeStore(AsyncBatchedBaseStore):
    async def abatch(self, ops): return [op.key for op in ops]
""")
    printed = python(f"""
        sys.path.append({str(tmp_path)!r})
        from langgraph.checkpoint.tape import TapeSaver
        from langgraph.store.tape import TapeStore
        from langgraph.graph.state import BaseStore
        print(TapeStore().get(("a",), "reel"), issubclass(TapeStore, BaseStore))
    """)
    assert printed == "reel True\n"
