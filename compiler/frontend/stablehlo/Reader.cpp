#include "compiler/frontend/stablehlo/Reader.h"

#include "compiler/frontend/stablehlo/Vhlo.h"
#include "compiler/support/Errors.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/BuryPointer.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

namespace sluice::stablehlo {

/// `%a, %b : T`, or `%a, %b : (A, B) -> R`.
static ParseResult parsePlainOp(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  Type type;
  if (parser.parseOperandList(operands) || parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type))
    return failure();
  auto function = dyn_cast<FunctionType>(type);
  state.addTypes(function ? function.getResults() : ArrayRef(type));
  return function
             ? parser.resolveOperands(operands, function.getInputs(), parser.getNameLoc(), state.operands)
             : parser.resolveOperands(operands, type, state.operands);
}

static ParseResult parseConstantOp(OpAsmParser &parser, OperationState &state) {
  ElementsAttr value;
  if (parser.parseAttribute(value, "value", state.attributes))
    return failure();
  state.addTypes(value.getType());
  return success();
}

namespace {
/// Only modules that someone has typed come as text. This reads the generic form, and the short forms of
/// constants and element-wise ops.
struct TextDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TextDialect)
  static StringRef getDialectNamespace() { return "stablehlo"; }

  explicit TextDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<TextDialect>()) {
    allowUnknownOperations();
  }

  std::optional<ParseOpHook> getParseOperationHook(StringRef name) const override {
    return ParseOpHook(name == "stablehlo.constant" ? parseConstantOp : parsePlainOp);
  }
};
} // namespace

llvm::Expected<OwningOpRef<ModuleOp>> readModule(StringRef content, MLIRContext *context) {
  loadVhloDialect(context);
  context->loadDialect<TextDialect, func::FuncDialect>();
  std::string problem;
  ScopedDiagnosticHandler collector(context, [&](Diagnostic &diagnostic) {
    if (problem.empty())
      problem = diagnostic.str();
  });
  llvm::MemoryBufferRef buffer(content, "module");
  ParserConfig config(context, /*verifyAfterParse=*/false);
  // After a crash, the ops in the block may be half made, so they must not be freed.
  auto block = std::make_unique<Block>();
  LogicalResult result = failure();
  // MLIR's reader trusts some of the counts and indices in its input.
  llvm::CrashRecoveryContext::Enable();
  bool hasReturned = llvm::CrashRecoveryContext().RunSafely([&] {
    result = isBytecode(buffer) ? readBytecodeFile(buffer, block.get(), config)
                                : parseSourceString(content, block.get(), config);
  });
  llvm::CrashRecoveryContext::Disable();
  if (!hasReturned) {
    llvm::BuryPointer(std::move(block));
    return makeError("its StableHLO module cannot be read: it is damaged");
  }
  auto module =
      succeeded(result) && llvm::hasSingleElement(*block) ? dyn_cast<ModuleOp>(block->front()) : nullptr;
  if (!module || module->getNumRegions() != 1 || !module->getRegion(0).hasOneBlock())
    return makeError("its StableHLO module cannot be read: {0}", problem.empty() ? "it is damaged" : problem);
  module->remove();
  return OwningOpRef<ModuleOp>(module);
}

StringRef getKind(Operation *op) {
  StringRef kind = op->getName().stripDialect();
  StringRef stem = kind.rtrim("0123456789");
  return stem.consume_back("_v") ? stem : kind;
}

} // namespace sluice::stablehlo
