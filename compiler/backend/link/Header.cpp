#include "compiler/backend/link/Header.h"

#include "compiler/backend/link/CNames.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/common/Embed.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

SLUICE_EMBED(getSharedHeader, "sluice.h")

namespace sluice {

static constexpr const char *kOpening = R"(/* The model {0}, compiled by Sluice. */
#ifndef SLUICE_MODEL_{0}_H
#define SLUICE_MODEL_{0}_H

{1}
#ifdef __cplusplus
extern "C" {{
#endif

/* An instance. It takes calls from several threads. */
typedef struct {0} {0};

/* These do what the members of sluice_api do. */
sluice_status {0}_create(const sluice_options *options, {0} **instance);
void {0}_destroy({0} *instance);
void {0}_release(sluice_tensor *tensor);
const char *{0}_error(void);
sluice_status {0}_reset({0} *instance);
sluice_status {0}_cancel({0} *instance);
sluice_status {0}_save({0} *instance, const char *prefix);
sluice_status {0}_restore({0} *instance, const char *path);
sluice_status {0}_get({0} *instance, const char *name, sluice_tensor *value);
sluice_status {0}_set({0} *instance, const char *name, const sluice_tensor *value);
sluice_status {0}_create_container(const sluice_allocator *allocator, sluice_container **container);
sluice_status {0}_reset_container(sluice_container *container);
void {0}_release_container(sluice_container *container);
const sluice_api *{0}_api(uint32_t version);
)";

static constexpr const char *kClosing = R"(
#ifdef __cplusplus
}
#endif

#endif
)";

/// A name from the model must not be able to end its comment.
static std::string quote(StringRef name) {
  std::string text = "\"";
  for (char letter : name)
    text += isPrint(letter) && !StringRef("*\\\"?").contains(letter) ? letter : '_';
  return text + '"';
}

static void describePorts(raw_ostream &stream, ArrayRef<Port> ports, ArrayRef<runtime::PortScale> scales,
                          StringRef prefix, StringRef type, std::string &parameters) {
  auto names = map_to_vector(ports, [](const Port &port) { return port.name; });
  for (auto [port, scale, parameter] : zip_equal(ports, scales, makeIdentifiers(prefix, names))) {
    stream << formatv("\n *   {0}: {1}, {2}{3}{4}", parameter, quote(port.name),
                      describeElement(port.type.getElementType()), describeShape(port.type.getShape()),
                      scale.describe(", "));
    parameters += formatv(",\n    {0} *{1}", type, parameter);
  }
}

void writeHeader(raw_ostream &stream, StringRef model, ArrayRef<EntryInterface> entries,
                 ArrayRef<runtime::EntryUsage> usage) {
  stream << formatv(kOpening, model, getSharedHeader());
  for (auto [entry, own, function] : zip_equal(entries, usage, getEntryFunctions(model, entries))) {
    std::string parameters;
    stream << "\n/* The entry " << quote(entry.name) << ".";
    describePorts(stream, entry.inputs, own.inputScales, "in", "const sluice_tensor", parameters);
    describePorts(stream, entry.outputs, own.outputScales, "out", "sluice_tensor", parameters);
    stream << formatv(" */\nsluice_status {0}(\n    {1} *instance{2});\n", function, model, parameters);
  }
  stream << kClosing;
}

} // namespace sluice
