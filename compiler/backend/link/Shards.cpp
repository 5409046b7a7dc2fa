#include "compiler/backend/link/Shards.h"

#include "compiler/backend/link/MachineCode.h"

#include "mlir/IR/Threading.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace sluice {

/// About a fifth of a second of LLVM's time. A smaller module stays whole.
static constexpr size_t kLeastShardInstructions = 10'000;
/// Each shard reads the declarations of the whole module.
static constexpr size_t kMostShards = 128;

namespace {
/// By the names of functions, which are the same in each copy of the module.
struct Shard {
  /// It defines these for all shards.
  StringSet<> roots;
  /// It has private copies of these, which LLVM inlines into the roots.
  StringSet<> copies;
};
} // namespace

static bool isInlined(const CallBase &call) {
  return call.getAttributes().hasFnAttr(Attribute::AlwaysInline) ||
         !call.getCalledFunction()->hasFnAttribute(Attribute::NoInline);
}

/// Whether the function stays one of its own after inlining.
static bool isRoot(const Function &function) {
  if (function.isDeclaration())
    return false;
  return !function.hasLocalLinkage() || function.hasAddressTaken() ||
         any_of(function.users(), [](const User *user) { return !isInlined(*cast<CallBase>(user)); });
}

/// The root, and all that is inlined into it.
static SetVector<const Function *> findBodies(const Function &root) {
  SetVector<const Function *> bodies;
  bodies.insert(&root);
  for (size_t next = 0; next < bodies.size(); ++next)
    for (const Instruction &instruction : instructions(bodies[next]))
      if (const auto *call = dyn_cast<CallBase>(&instruction); call && call->getCalledFunction())
        if (call->getCalledFunction()->hasLocalLinkage() && isInlined(*call))
          bodies.insert(call->getCalledFunction());
  return bodies;
}

/// Neighbours stay together, such as a kernel and its launcher.
static std::vector<Shard> planShards(const Module &module) {
  size_t total = sum_of(map_range(module, std::mem_fn(&Function::getInstructionCount)), size_t{0});
  size_t goal = std::max(kLeastShardInstructions, total / kMostShards);
  std::vector<Shard> shards;
  size_t filled = goal;
  for (const Function &root : make_filter_range(module, isRoot)) {
    if (filled >= goal) {
      shards.emplace_back();
      filled = 0;
    }
    shards.back().roots.insert(root.getName());
    for (const Function *body : findBodies(root))
      if (body == &root || shards.back().copies.insert(body->getName()).second)
        filled += body->getInstructionCount();
  }
  return shards;
}

/// Each shard that uses such a constant has a copy, which LLVM can fold.
static bool isPlainData(const GlobalVariable &global) {
  return global.hasLocalLinkage() && global.isConstant() && isa<ConstantData>(global.getInitializer());
}

static void shareAmongShards(GlobalValue &symbol) {
  if (!symbol.hasLocalLinkage())
    return;
  symbol.setLinkage(GlobalValue::ExternalLinkage);
  symbol.setVisibility(GlobalValue::HiddenVisibility);
}

static std::string compileWhole(Module &module) {
  MachineCode machine(module.getTargetTriple().isAArch64() ? Architecture::Aarch64 : Architecture::X86);
  machine.optimize(module);
  return machine.emit(module, CodeGenFileType::ObjectFile);
}

/// An LLVM context serves one thread, so each shard reads what it needs into one of its own.
static std::string compileShard(StringRef bitcode, const Shard &shard, bool definesData) {
  LLVMContext context;
  std::unique_ptr<Module> module = cantFail(getLazyBitcodeModule({bitcode, "model"}, context));
  for (Function &function : *module) {
    if (function.isDeclaration() || shard.roots.contains(function.getName()))
      continue;
    if (shard.copies.contains(function.getName()))
      function.setLinkage(function.hasLocalLinkage() ? GlobalValue::InternalLinkage
                                                     : GlobalValue::AvailableExternallyLinkage);
    else
      function.deleteBody();
  }
  cantFail(module->materializeAll());
  for (GlobalVariable &global : module->globals())
    if (!definesData && !global.hasLocalLinkage())
      global.setInitializer(nullptr);
  return compileWhole(*module);
}

std::vector<std::string> compileInShards(std::unique_ptr<Module> module, mlir::MLIRContext *threads) {
  std::vector<Shard> shards = planShards(*module);
  if (shards.size() < 2)
    return {compileWhole(*module)};
  for (const Shard &shard : shards)
    for (StringRef root : shard.roots.keys())
      shareAmongShards(*module->getFunction(root));
  for (GlobalVariable &global : module->globals()) {
    if (!global.hasLocalLinkage() || isPlainData(global))
      continue;
    // As in the names of generated functions, a dot keeps it apart from the runtime's symbols and the user's.
    global.setName("data." + global.getName());
    shareAmongShards(global);
  }
  std::string bitcode;
  raw_string_ostream stream(bitcode);
  WriteBitcodeToFile(*module, stream);
  module.reset();

  std::vector<std::string> objects(shards.size());
  mlir::parallelFor(threads, 0, shards.size(), [&](size_t number) {
    objects[number] = compileShard(bitcode, shards[number], number == 0);
  });
  return objects;
}

} // namespace sluice
