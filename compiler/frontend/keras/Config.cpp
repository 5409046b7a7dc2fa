#include "compiler/frontend/keras/Config.h"

#include "llvm/ADT/STLExtras.h"

using llvm::SmallVector;
using llvm::StringRef;
namespace json = llvm::json;

namespace sluice::keras {

static constexpr int kDeepestJson = 200;
/// Python's words for the numbers that JSON lacks are put in quotes, after this mark.
static constexpr StringRef kNumberMark = "<number>";

llvm::Expected<json::Value> parseJson(StringRef text) {
  static constexpr StringRef kWords[] = {"NaN", "Infinity", "-Infinity"};
  std::string strict;
  int depth = 0;
  bool isInText = false;
  while (!text.empty() && depth <= kDeepestJson) {
    const StringRef *word = llvm::find_if(kWords, [&](StringRef each) { return text.starts_with(each); });
    if (!isInText && word != std::end(kWords)) {
      strict += ("\"" + kNumberMark + *word + "\"").str();
      text = text.drop_front(word->size());
      continue;
    }
    size_t length = isInText && text.front() == '\\' ? 2 : 1;
    isInText ^= text.front() == '"';
    if (!isInText && StringRef("[{").contains(text.front()))
      ++depth;
    if (!isInText && StringRef("]}").contains(text.front()))
      --depth;
    strict += text.take_front(length);
    text = text.substr(length);
  }
  if (depth > kDeepestJson)
    return makeError("its JSON is nested more than {0} deep", kDeepestJson);
  llvm::Expected<json::Value> parsed = json::parse(strict);
  if (!parsed)
    return makeError("its JSON is damaged: {0}", toString(parsed.takeError()));
  return parsed;
}

Config::Config(const json::Value *value) : value(value) {
  const json::Object *object = value ? value->getAsObject() : nullptr;
  StringRef kind = object ? object->getString("class_name").value_or("") : "";
  if (kind == "__tuple__" || kind == "TensorShape")
    *this = (*this)["items"].orElse((*this)["config"]["value"]);
  else if (kind == "__numpy__")
    *this = (*this)["config"]["value"];
}

Config Config::operator[](StringRef key) const {
  return Config(isObject() ? value->getAsObject()->get(key) : nullptr);
}

Config Config::operator[](size_t index) const {
  return Config(isList() && index < value->getAsArray()->size() ? &(*value->getAsArray())[index] : nullptr);
}

SmallVector<StringRef> Config::keys() const {
  SmallVector<StringRef> keys;
  if (isObject())
    for (const auto &member : *value->getAsObject())
      keys.push_back(member.first);
  llvm::sort(keys);
  return keys;
}

SmallVector<Config, 4> Config::items() const {
  SmallVector<Config, 4> items;
  if (isList())
    for (const json::Value &item : *value->getAsArray())
      items.emplace_back(&item);
  for (StringRef key : keys())
    items.push_back((*this)[key]);
  return items;
}

SmallVector<Config, 4> Config::leaves() const {
  if (!isList())
    return {*this};
  SmallVector<Config, 4> leaves;
  for (Config item : items())
    leaves.append(item.leaves());
  return leaves;
}

StringRef Config::text(StringRef fallback) const {
  return value ? value->getAsString().value_or(fallback) : fallback;
}

bool Config::flag(bool fallback) const { return number(fallback) != 0; }

bool Config::isNumber() const { return (value && value->getAsNumber()) || text().starts_with(kNumberMark); }

double Config::number(double fallback) const {
  if (StringRef word = text(); word.consume_front(kNumberMark))
    return std::strtod(word.str().c_str(), nullptr);
  if (isFlag())
    return value->getAsBoolean() == true ? 1 : 0;
  return value ? value->getAsNumber().value_or(fallback) : fallback;
}

int64_t Config::integer(int64_t fallback) const {
  double found = number(NAN);
  return std::isnan(found) ? fallback : static_cast<int64_t>(std::clamp<double>(found, INT32_MIN, INT32_MAX));
}

SmallVector<int64_t> Config::integers() const {
  if (!*this)
    return {};
  return llvm::map_to_vector(leaves(), [](Config item) { return item.integer(-1); });
}

SmallVector<int64_t> Config::integers(size_t count, int64_t fallback) const {
  SmallVector<int64_t> numbers = integers();
  numbers.resize(count, numbers.size() == 1 ? numbers.front() : fallback);
  return numbers;
}

} // namespace sluice::keras
