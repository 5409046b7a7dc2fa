// Protocol buffers of any type, Examples in JSON, and compressed strings.
#include "compiler/lower/OpRecord.h"
#include "compiler/lower/ops/text/Messages.pb.h"
#include "compiler/lower/ops/text/TextCalls.h"
#include "dialects/common/ElementTypes.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/descriptor_database.h>

using namespace mlir;

namespace sluice::lower {

namespace protobuf = google::protobuf;
using ProtoField = protobuf::FieldDescriptor;

/// What a message that lacks the field gives.
static Tensor getFieldDefault(Node &node, const ProtoField &field, Type element) {
  auto fromInteger = [&](auto number) { return node.emit.integer(static_cast<int64_t>(number)).to(element); };
  switch (field.cpp_type()) {
  case ProtoField::CPPTYPE_INT32:
    return fromInteger(field.default_value_int32());
  case ProtoField::CPPTYPE_INT64:
    return fromInteger(field.default_value_int64());
  case ProtoField::CPPTYPE_UINT32:
    return fromInteger(field.default_value_uint32());
  case ProtoField::CPPTYPE_UINT64:
    return fromInteger(field.default_value_uint64());
  case ProtoField::CPPTYPE_BOOL:
    return fromInteger(field.default_value_bool());
  case ProtoField::CPPTYPE_ENUM:
    return fromInteger(field.default_value_enum()->number());
  case ProtoField::CPPTYPE_FLOAT:
    return node.emit.scalar(element, field.default_value_float());
  case ProtoField::CPPTYPE_DOUBLE:
    return node.emit.scalar(element, field.default_value_double());
  case ProtoField::CPPTYPE_STRING:
    return makeText(node, field.default_value_string());
  default:
    return makeText(node, "");
  }
}

/// Zero for varints.
static int64_t getFixedBytes(const ProtoField &field) {
  using enum ProtoField::Type;
  if (llvm::is_contained({TYPE_DOUBLE, TYPE_FIXED64, TYPE_SFIXED64}, field.type()))
    return 8;
  return llvm::is_contained({TYPE_FLOAT, TYPE_FIXED32, TYPE_SFIXED32}, field.type()) ? 4 : 0;
}

/// From the words of the wire.
static Tensor decodeNumbers(const ProtoField &field, Tensor words) {
  OpBuilder &builder = words.getEmitter().builder;
  if (field.type() == ProtoField::TYPE_SINT32 || field.type() == ProtoField::TYPE_SINT64) {
    Tensor half = map(Function::Shr, {words.to(builder.getIntegerType(64, /*isSigned=*/false)), 1}).toIndex();
    words = map(Function::Xor, {half, -(words & 1)});
  }
  if (field.cpp_type() == ProtoField::CPPTYPE_DOUBLE)
    return map(Function::Bitcast, {words}, builder.getF64Type());
  if (field.cpp_type() == ProtoField::CPPTYPE_FLOAT)
    return map(Function::Bitcast, {words.to(builder.getI32Type())}, builder.getF32Type());
  return field.cpp_type() == ProtoField::CPPTYPE_INT32 ? words.to(builder.getI32Type()) : words;
}

/// Gives each message's count, and a row of its values. Of a field that is not repeated, the last counts.
static std::pair<Tensor, Tensor> decodeField(Node &node, const ProtoField &field, Type element) {
  Emitter &emit = node.emit;
  Tensor messages = flatten(node.input(0));
  auto [values, splits] =
      callRagged(isString(element) ? element : emit.builder.getI64Type(), messages.count(), "proto_field",
                 {messages, emit.integer(field.number()), emit.integer(getFixedBytes(field))});
  if (!isString(element))
    values = decodeNumbers(field, values).to(element);
  Tensor ends = splits.slice(0, 1, messages.count()).insertAxis(1);
  Tensor counts = ends - splits.slice(0, 0, messages.count()).insertAxis(1);
  if (!field.is_repeated())
    counts = min(counts, 1);
  Tensor places = emit.iota(field.is_repeated() ? maximum(findLargest(counts), 1) : 1);
  return {counts, where(places < counts, values.gather(ends - counts + places, 0),
                        getFieldDefault(node, field, element))};
}

static Results decodeMessages(Node &node, const protobuf::Descriptor *type) {
  if (!type)
    return node.fail(
        "the type {0} is unknown; give the op its descriptors, as descriptor_source='bytes://...'",
        node.text("message_type"));
  auto names = cast<ArrayAttr>(node.get("field_names"));
  if (names.size() + 1 != node.outputs.size())
    return node.fail("it needs an output type for each field");
  Shape shape = node.input(0).shape();
  Tensors counts = {node.emit.integer(0).broadcastTo({product(shape), 0})};
  Results results(1);
  for (StringRef name : names.getAsValueRange<StringAttr>()) {
    const ProtoField *field = type->FindFieldByName(name.str());
    if (!field)
      field = type->file()->pool()->FindExtensionByName(name.str());
    if (!field || field->containing_type() != type || field->type() == ProtoField::TYPE_GROUP)
      return node.fail("its descriptors have no field '{0}' of {1} that it can read", name,
                       node.text("message_type"));
    Type element = node.outputType(results.size());
    if (isString(element) !=
        (field->cpp_type() == ProtoField::CPPTYPE_STRING || field->cpp_type() == ProtoField::CPPTYPE_MESSAGE))
      return node.fail("the field '{0}' cannot be read as {1}", name, describeElement(element));
    auto [count, rows] = decodeField(node, *field, element);
    counts.push_back(count);
    results.push_back(rows.reshape(join(shape, rows.size(1))));
  }
  results.front() = concat(counts, 1).reshape(join(shape, Size(std::ssize(names)))).to(node.outputType());
  return results;
}

static Results lowerDecodeProto(Node &node) {
  if (node.text("message_format") != "binary")
    return node.fail("the message_format must be binary");
  StringRef source = node.text("descriptor_source");
  std::string name = node.text("message_type").str();
  if (source == "local://")
    return decodeMessages(node,
                          tensorflow::Example::descriptor()->file()->pool()->FindMessageTypeByName(name));
  protobuf::FileDescriptorSet files;
  protobuf::SimpleDescriptorDatabase database;
  protobuf::LogSilencer silencer;
  if (source.consume_front("bytes://") && files.ParseFromString(source.str()))
    for (const protobuf::FileDescriptorProto &file : files.file())
      database.Add(file);
  protobuf::DescriptorPool pool(&database);
  return decodeMessages(node, pool.FindMessageTypeByName(name));
}

static Results lowerJsonExample(Node &node) {
  return callEach(node.outputType(), "example_from_json", node.input(0));
}

static Results lowerDecompress(Node &node) {
  std::optional<int64_t> kind = choose(node, "compression_type", {"", "GZIP", "ZLIB"});
  return kind == 0 ? node.input(0) : callEach(node.outputType(), "inflate", node.input(0));
}

ArrayRef<OpRecord> getMessageOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"DecodeCompressed", lowerDecompress, KeepsRank, "Links in zlib"},
      {"DecodeJSONExample", lowerJsonExample, KeepsRank},
      {"DecodeProtoV2",
       lowerDecodeProto,
       {},
       "Binary messages without groups. The descriptors must be in the op, as `bytes://...`, unless the type "
       "is TensorFlow's Example, SequenceExample or TensorProto, or a part of one"},
  };
  return kOps;
}

} // namespace sluice::lower
