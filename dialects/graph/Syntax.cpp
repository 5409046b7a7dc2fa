// What makes a dump of a graph readable.
#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace sluice::graph {

void nameResults(Operation *node, StringRef name, OpAsmSetValueNameFn setName) {
  std::string identifier = name.empty() ? "node" : "";
  for (char letter : name)
    identifier += llvm::isAlnum(letter) ? letter : '_';
  if (node->getNumResults() > 1)
    setName(node->getResult(0), identifier);
  setName(node->getResults().back(), identifier + "_done");
}

} // namespace sluice::graph
