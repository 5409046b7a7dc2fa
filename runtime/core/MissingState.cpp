#include "runtime/core/MissingState.h"

#include <cinttypes>

namespace sluice::runtime {

static constexpr int64_t kMostListed = 6;

namespace {
struct Kind {
  std::string_view prefix;
  /// Null for what is not worth a word.
  const char *words;
};
} // namespace

static constexpr Kind kKinds[] = {{"_sluice/train/", "the optimizer's state"},
                                  {"_sluice/random/", "the place of a random stream"},
                                  {kDataPrefix, "the place in this program's data"},
                                  {"_sluice/prints/", nullptr}};

void MissingState::add(const char *what) {
  if (std::strstr(list.text(), what) || ++count > kMostListed)
    return;
  list.append("%s%s", count > 1 ? ", " : "", what);
}

void MissingState::addKey(std::string_view key, bool rewinds) {
  if (rewinds && key.starts_with(kDataPrefix))
    return;
  const Kind *kind =
      std::ranges::find_if(kKinds, [&](const Kind &known) { return key.starts_with(known.prefix); });
  if (kind == std::end(kKinds))
    add(Message().append("'%.*s'", static_cast<int>(key.size()), key.data()).text());
  else if (kind->words)
    add(kind->words);
}

void MissingState::findAll(const sluice_instance &instance, const Bundle &bundle, const Variables &restored,
                           bool rewinds) {
  for (int32_t index = 0; index < instance.model.variable_count; ++index) {
    const sluice_variable &declared = instance.model.variables[index];
    if (!declared.key || !*declared.key || restored[index].buffer || bundle.find(declared.key))
      continue;
    // One that has no value yet is not saved either. Only the process that holds a variable can tell.
    bool isKept = declared.role == SLUICE_VARIABLE_OPTIONAL &&
                  (instance.variables[index].buffer || !instance.holds(declared));
    if (isKept || (declared.role == SLUICE_VARIABLE_TABLE && instance.holds(declared)))
      addKey(declared.key, rewinds);
  }
  for (const Resources::Entry &entry : instance.resources.getEntries())
    if (!bundle.find(entry.key))
      addKey(entry.key, rewinds);
}

Message MissingState::describe() const {
  Message message;
  if (count > 0)
    message.append("this state starts afresh, because the checkpoint lacks it: %s", list.text());
  if (count > kMostListed)
    message.append(", and %" PRId64 " more", count - kMostListed);
  return message;
}

} // namespace sluice::runtime
