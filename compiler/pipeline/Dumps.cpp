#include "compiler/pipeline/Dumps.h"

#include "compiler/support/Files.h"
#include "compiler/support/PendingFile.h"
#include "dialects/common/AttributeNames.h"
#include "dialects/common/Weights.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;

namespace sluice {

void setPhase(ModuleOp module, Phase phase) {
  module->setAttr(kPhaseAttribute, StringAttr::get(module.getContext(), getName(phase)));
}

std::optional<Phase> getPhase(ModuleOp module) {
  auto name = module->getAttrOfType<StringAttr>(kPhaseAttribute);
  return name ? findPhase(name) : std::nullopt;
}

llvm::Error writeDump(ModuleOp module, StringRef path, bool withWeights) {
  if (withWeights)
    materializeAll(module);
  // The local scope keeps each location beside its op, and leaves out the section with the weights.
  OpPrintingFlags flags = OpPrintingFlags().enableDebugInfo().useLocalScope(!withWeights).assumeVerified();
  return writeWholeFile(path, [&](raw_ostream &stream) {
    module.print(stream, flags);
    stream << "\n";
  });
}

/// Empty if the file cannot be read as text.
static std::string readText(StringRef path) {
  std::optional<MappedFile> file = llvm::expectedToOptional(mapFile(path));
  return file ? decodeText((*file)->getBuffer()).value_or("") : "";
}

/// A dump can hold any code, so a file that is named like a model is never taken for one.
bool isDump(StringRef path) {
  if (!path.ends_with(".mlir"))
    return false;
  std::string text = readText(path);
  StringRef content = StringRef(text).ltrim();
  bool startsLikeIr = content.starts_with("module") || content.starts_with("#") || content.starts_with("//");
  return startsLikeIr && content.contains(kPhaseAttribute);
}

llvm::Expected<OwningOpRef<ModuleOp>> readDump(StringRef path, MLIRContext *context) {
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(readText(path), context, path);
  if (!module || !getPhase(*module))
    return makeError("{0} is not a valid dump", path);
  bool isWhole = true;
  module->walk([&](Operation *op) {
    op->getAttrDictionary().walk([&](DenseResourceElementsAttr constant) { isWhole &= hasBytes(constant); });
  });
  if (!isWhole)
    return makeError("{0} lacks its weights; write it again with --dump-weights", path);
  return module;
}

} // namespace sluice
