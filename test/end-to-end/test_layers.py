"""The code keeps to the structure that the architecture describes."""

import re

from conftest import ROOT

TOPS = ["compiler", "dialects", "python", "runtime", "tools"]


def read_layers():
    """For each folder, the words after its colon. It may only name folders above it, so there is no cycle."""
    text = re.sub(r"#.*", "", (ROOT / "test/layers.txt").read_text())
    layers = {}
    for folder, words in re.findall(r"^(\S+):(.*(?:\n +.*)*)", text, re.MULTILINE):
        assert all(word.lstrip("+") in layers for word in words.split()), folder
        layers[folder] = words.split()
    return layers


LAYERS = read_layers()


def list_allowed(folder):
    allowed = {folder}
    for word in LAYERS[folder]:
        allowed |= list_allowed(word[1:]) if word.startswith("+") else {word}
    return allowed


def find_layer(path):
    return max((folder for folder in LAYERS if path.startswith(folder + "/")), key=len)


def read_sources():
    for top in TOPS:
        for path in (ROOT / top).rglob("*"):
            if path.suffix in (".cpp", ".h", ".cu", ".td"):
                yield str(path.relative_to(ROOT)), path.read_text()


def list_includes():
    for path, text in read_sources():
        for included in re.findall(r'^#?include ["<](.*)[">]', text, re.MULTILINE):
            is_public = (ROOT / "runtime/include" / included).exists()
            yield path, f"runtime/include/{included}" if is_public else included


def list_edges():
    own = [(path, included) for path, included in list_includes() if included.split("/")[0] in TOPS]
    return [(path, included, find_layer(path), find_layer(included)) for path, included in own]


def test_each_include_is_allowed():
    wrong = [
        (path, included) for path, included, user, used in list_edges() if used not in list_allowed(user)
    ]
    assert not wrong


def test_each_edge_is_used():
    edges = {(user, used) for _, _, user, used in list_edges()}
    listed = {(folder, word.lstrip("+")) for folder, words in LAYERS.items() for word in words}
    assert not listed - edges


def test_the_runtime_knows_nothing_of_the_compilers_libraries():
    for path, included in list_includes():
        assert not (path.startswith("runtime/") and included.split("/")[0] in ("llvm", "mlir", "google")), (
            path
        )


def test_no_pass_guesses_from_a_part_of_a_name():
    """An op's record, or the table of the runtime's ops, has a trait for it. Only control flow is exempt."""
    guess = (
        r"(getOp\(\)|getCallee\(\)|\bop|\bcallee)\.(contains|starts_with|ends_with|consume_\w+)\((\"\w+\")"
    )
    found = {(path, match[3]) for path, text in read_sources() for match in re.finditer(guess, text)}
    assert {(path, part) for path, part in found if part not in ('"Ref"', '"Stateless"')} == set()
