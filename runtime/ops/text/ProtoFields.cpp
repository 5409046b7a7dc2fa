// One field of any protocol buffer.
#include "runtime/ops/text/Text.h"

using namespace sluice::runtime;

/// Adds the field's values as words, which are handles for strings. False if the message is malformed.
static bool collectField(Call &call, std::string_view message, TextBuilder &words) {
  bool wantsStrings = call.getOutput(0).dtype == SLUICE_STRING;
  int64_t width = call.integer(2);
  WireReader reader(message);
  for (WireReader::Field field; reader.readField(field);) {
    if (std::cmp_not_equal(field.number, call.integer(1)))
      continue;
    if (wantsStrings && (!field.bytes.data() || !call.makeString(field.bytes, field.value)))
      return false;
    if (wantsStrings || !field.bytes.data()) {
      words.writeFixed(field.value, sizeof field.value);
      continue;
    }
    WireReader packed(field.bytes);
    while (!packed.isAtEnd())
      words.writeFixed(width > 0 ? packed.readFixed(width) : packed.readVarint(), sizeof field.value);
    if (packed.hasFailed())
      return false;
  }
  return !reader.hasFailed();
}

/// Takes messages, the field's number, and the bytes of a packed value or 0 for varints. Gives strings or the
/// bits of numbers as i64, and the splits between the messages.
SLUICE_OP(proto_field) {
  int64_t count = countElements(call.getInput(0));
  auto *splits = allocateVector<int64_t>(call, 1, count + 1);
  if (!splits)
    return false;
  splits[0] = 0;
  TextBuilder words(call);
  for (int64_t index = 0; index < count; ++index) {
    if (!collectField(call, call.text(0, index), words))
      return call.fail(SLUICE_DATA_LOSS, "%s is no message of its type", quote(call.text(0, index)).text());
    splits[index + 1] = std::ssize(words) / int64_t{sizeof(uint64_t)};
  }
  auto *values = words.check() ? allocateVector<char>(call, 0, splits[count]) : nullptr;
  if (values)
    std::ranges::copy(words.view(), values);
  return values != nullptr;
}
