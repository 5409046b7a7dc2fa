#include "compiler/backend/link/Externs.h"

#include "compiler/support/Errors.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;

namespace sluice {

Error defineExternOps(Module &module) {
  IRBuilder<> builder(module.getContext());
  Type *pointer = builder.getPtrTy();
  for (Function &op : module) {
    StringRef symbol = op.getName();
    if (!symbol.consume_front("sluice_op_extern."))
      continue;
    if (GlobalValue *other = module.getNamedValue(symbol); other && !other->isDeclaration())
      return makeError("the model has a symbol '{0}' of its own; give the function another name", symbol);
    FunctionCallee function = module.getOrInsertFunction(symbol, builder.getInt32Ty(), pointer);
    FunctionCallee runtime = module.getOrInsertFunction("sluice_rt_call_extern", op.getReturnType(),
                                                        op.getArg(0)->getType(), pointer);
    op.setLinkage(GlobalValue::InternalLinkage);
    builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", &op));
    builder.CreateRet(builder.CreateCall(runtime, {op.getArg(0), function.getCallee()}));
  }
  return Error::success();
}

Error addUserFiles(ArrayRef<std::string> paths, bool isLoadable, std::vector<std::string> &arguments,
                   std::vector<std::string> &sharedLibraries) {
  for (const std::string &given : paths) {
    SmallString<128> path(given);
    file_magic kind = file_magic::unknown;
    std::ignore = sys::fs::make_absolute(path);
    if (std::error_code error = identify_magic(path, kind))
      return makeError("cannot read {0}: {1}", given, error.message());
    if (kind == file_magic::elf_shared_object && !isLoadable)
      return makeError(
          "{0} is a shared library, which cannot become part of an object, a static library or a "
          "static executable; link the host with it instead",
          given);
    if (kind == file_magic::elf_shared_object)
      sharedLibraries.emplace_back(path);
    else if (kind == file_magic::elf_relocatable || kind == file_magic::archive)
      arguments.emplace_back(path);
    else
      return makeError("--link takes an object, a static library or a shared one, and {0} is none of them; "
                       "compile a source file first, with `cc -c -fPIC`",
                       given);
  }
  return Error::success();
}

} // namespace sluice
