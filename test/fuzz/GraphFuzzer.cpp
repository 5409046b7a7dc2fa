// Compiles a binary GraphDef to assembly. Its placeholders are the inputs, and its last node is the output.
#include "test/fuzz/Mutator.h"
#include "test/fuzz/Scratch.h"
#include "tools/sluice/Driver.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

using namespace sluice;

static schema::Graph parse(const uint8_t *data, size_t size) {
  schema::Graph graph;
  if (!graph.ParseFromArray(data, static_cast<int>(size)))
    graph.Clear();
  return graph;
}

static size_t write(const schema::Graph &graph, uint8_t *data, size_t room) {
  return graph.SerializeToArray(data, static_cast<int>(room)) ? graph.ByteSizeLong() : 0;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
  schema::Graph graph = parse(data, size);
  fuzz::Mutator mutator(graph, seed);
  // A small graph compiles sooner, and a change is more likely to matter.
  if (seed % 100 < static_cast<unsigned>(std::min(graph.node_size(), 90)))
    mutator.prune();
  mutator.mutate();
  return write(graph, data, room);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t firstSize, const uint8_t *second,
                                            size_t secondSize, uint8_t *data, size_t room, unsigned seed) {
  schema::Graph graph = parse(first, firstSize);
  fuzz::Mutator(graph, seed).graft(parse(second, secondSize));
  return write(graph, data, room);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  schema::Graph graph = parse(data, size);
  if (graph.node().empty())
    return -1;
  std::string path = fuzz::writeScratchFile("graph.pb", {reinterpret_cast<const char *>(data), size});
  std::vector<std::string> words = {"compile", path, "--allow-file-writes", "-o",
                                    fuzz::getScratchPath("graph.s")};
  for (const schema::Node &node : graph.node())
    if (node.op() == "Placeholder")
      words.push_back("--feed=" + node.name());
  const schema::Node &last = graph.node(graph.node_size() - 1);
  bool isEffect =
      last.op() == "NoOp" || last.op().starts_with("Resource") || last.op().ends_with("VariableOp");
  words.push_back((isEffect ? "--run=" : "--fetch=") + last.name());
  // A finding then shows how to repeat it with the compiler itself.
  if (std::getenv("SLUICE_SHOW_COMMAND"))
    llvm::outs() << llvm::join(llvm::drop_begin(words, 5), " ") << "\n";
  llvm::outs().flush();
  runCommand(words);
  return 0;
}
// NOLINTEND(readability-identifier-naming)
