#include "compiler/frontend/tfjs/Messages.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using llvm::StringRef;

namespace sluice::tfjs {

using keras::Config;

/// Wide integers, and floats that are not finite, are written as texts.
template <typename Number>
static Number readNumber(Config json) {
  Number number = 0;
  if constexpr (std::is_integral_v<Number>)
    return llvm::to_integer(json.text(), number, 10) ? number : static_cast<Number>(json.wideInteger());
  else
    return json.isText() && llvm::to_float(json.text(), number) ? number : static_cast<Number>(json.number());
}

/// Only these fields are bytes in TensorFlow's schema too. Old converters wrote a list of codes.
static std::string readBytes(Config json, const FieldDescriptor &field) {
  std::vector<char> bytes;
  if (!llvm::is_contained({"s", "string_val", "tensor_content"}, StringRef(field.name())))
    return json.text().str();
  if (json.isList())
    llvm::append_range(bytes, json.integers());
  else if (llvm::errorToBool(llvm::decodeBase64(json.text(), bytes)))
    return json.text().str();
  return {bytes.begin(), bytes.end()};
}

static void readValue(Config json, const FieldDescriptor *field, Message &message) {
  const Reflection &reflection = *message.GetReflection();
  auto store = [&](auto add, auto set, auto value) {
    (reflection.*(field->is_repeated() ? add : set))(&message, field, std::move(value));
  };
  switch (field->cpp_type()) {
  case FieldDescriptor::CPPTYPE_INT32:
    return store(&Reflection::AddInt32, &Reflection::SetInt32, readNumber<int32_t>(json));
  case FieldDescriptor::CPPTYPE_INT64:
    return store(&Reflection::AddInt64, &Reflection::SetInt64, readNumber<int64_t>(json));
  case FieldDescriptor::CPPTYPE_UINT32:
    return store(&Reflection::AddUInt32, &Reflection::SetUInt32, readNumber<uint32_t>(json));
  case FieldDescriptor::CPPTYPE_UINT64:
    return store(&Reflection::AddUInt64, &Reflection::SetUInt64, readNumber<uint64_t>(json));
  case FieldDescriptor::CPPTYPE_FLOAT:
    return store(&Reflection::AddFloat, &Reflection::SetFloat, readNumber<float>(json));
  case FieldDescriptor::CPPTYPE_DOUBLE:
    return store(&Reflection::AddDouble, &Reflection::SetDouble, readNumber<double>(json));
  case FieldDescriptor::CPPTYPE_BOOL:
    return store(&Reflection::AddBool, &Reflection::SetBool, json.flag());
  case FieldDescriptor::CPPTYPE_STRING:
    return store(&Reflection::AddString, &Reflection::SetString, readBytes(json, *field));
  case FieldDescriptor::CPPTYPE_ENUM: {
    const auto *named = field->enum_type()->FindValueByName(json.text().str());
    return store(&Reflection::AddEnumValue, &Reflection::SetEnumValue,
                 named ? named->number() : readNumber<int>(json));
  }
  case FieldDescriptor::CPPTYPE_MESSAGE:
    return readMessage(json, field->is_repeated() ? *reflection.AddMessage(&message, field)
                                                  : *reflection.MutableMessage(&message, field));
  }
}

static void readMap(Config json, const FieldDescriptor *field, Message &message) {
  const FieldDescriptor *keyField = field->message_type()->FindFieldByName("key");
  const FieldDescriptor *valueField = field->message_type()->FindFieldByName("value");
  if (!keyField || !valueField)
    return;
  for (StringRef key : json.keys()) {
    Message &pair = *message.GetReflection()->AddMessage(&message, field);
    llvm::json::Value text(key);
    readValue(Config(&text), keyField, pair);
    readValue(json[key], valueField, pair);
  }
}

void readMessage(Config json, Message &message) {
  for (StringRef key : json.keys()) {
    const FieldDescriptor *field = message.GetDescriptor()->FindFieldByCamelcaseName(key.str());
    if (!field || !json[key])
      continue;
    if (!field->is_repeated())
      readValue(json[key], field, message);
    else if (json[key].isObject() && field->message_type())
      readMap(json[key], field, message);
    else
      for (Config item : json[key].items())
        readValue(item, field, message);
  }
}

} // namespace sluice::tfjs
