#include "python/native/Interpreter.h"

#include "compiler/prim/interpreter/InterpretedModel.h"
#include "dialects/prim/PrimOps.h"
#include "runtime/base/Tensors.h"
#include "runtime/core/Instance.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace sluice;

namespace {
struct Dump {
  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
};

/// The dump must outlive the description.
struct Loaded : Dump, InterpretedModel {};
} // namespace

static sluice_status create(sluice_string dump, const sluice_options *options, sluice_instance **instance) {
  auto loaded = std::make_unique<Loaded>();
  loaded->context.loadDialect<prim::PrimDialect, arith::ArithDialect, func::FuncDialect, scf::SCFDialect>();
  loaded->module = parseSourceString<ModuleOp>(StringRef(dump.data, dump.length), &loaded->context);
  if (!loaded->module)
    return runtime::fail(SLUICE_INTERNAL, "the interpreter cannot read what the compiler has written");
  loaded->describe(*loaded->module);
  sluice_status status = sluice_instance::create(*loaded, options, instance);
  if (status == SLUICE_OK)
    std::ignore = loaded.release();
  return status;
}

static void destroy(sluice_instance *instance) {
  std::unique_ptr<const Loaded> loaded(static_cast<const Loaded *>(&instance->model));
  sluice_instance::destroy(instance);
}

static const sluice_entry_info *describeEntry(sluice_instance *instance, int32_t index) {
  return index < instance->model.entry_count ? &instance->model.entries[index].info : nullptr;
}

static sluice_status call(sluice_instance *instance, int32_t entry, const sluice_tensor *const *inputs,
                          sluice_tensor *const *outputs) {
  return instance->call(entry, inputs, outputs);
}

static sluice_status cancel(sluice_instance *instance) {
  instance->cancel();
  return SLUICE_OK;
}

const SluiceInterpreterApi sluice_interpreter = {
    create,
    describeEntry,
    {.destroy = destroy,
     .call = call,
     .release = runtime::releaseTensor,
     .error = runtime::getLastError,
     .create_container = sluice_container::create,
     .release_container = [](sluice_container *container) { container->release(); },
     .cancel = cancel}};
