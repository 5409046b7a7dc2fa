// What makes a dump of a graph readable.
#include "dialects/graph/GraphOps.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace sluice::graph {

void NodeOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  StringRef name = getName();
  std::string identifier = name.empty() ? "node" : "";
  for (char letter : name)
    identifier += llvm::isAlnum(letter) ? letter : '_';
  if (!getOutputs().empty())
    setName(getResult(0), identifier);
  setName(getDone(), identifier + "_done");
}

} // namespace sluice::graph
