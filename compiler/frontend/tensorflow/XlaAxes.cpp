#include "compiler/frontend/tensorflow/XlaAxes.h"

#include "compiler/frontend/tensorflow/Protobuf.h"
#include "compiler/frontend/tensorflow/Schema.pb.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace sluice {

static void unpackFields(google::protobuf::Message &&message, NamedAttrList &settings) {
  auto packed = dyn_cast_or_null<StringAttr>(settings.erase("dimension_numbers"));
  if (!packed || !parseBinary(packed.getValue(), message))
    return;
  Builder builder(packed.getContext());
  const google::protobuf::Reflection &reflection = *message.GetReflection();
  for (int index = 0; index < message.GetDescriptor()->field_count(); ++index) {
    const google::protobuf::FieldDescriptor *field = message.GetDescriptor()->field(index);
    if (!field->is_repeated()) {
      settings.set(field->name(), builder.getI64IntegerAttr(reflection.GetInt64(message, field)));
      continue;
    }
    SmallVector<int64_t> axes;
    for (int item = 0; item < reflection.FieldSize(message, field); ++item)
      axes.push_back(reflection.GetRepeatedInt64(message, field, item));
    settings.set(field->name(), builder.getI64ArrayAttr(axes));
  }
}

void unpackXlaAxes(StringRef op, NamedAttrList &settings) {
  if (op == "XlaDot" || op == "XlaDotV2")
    unpackFields(schema::DotAxes(), settings);
  else if (op == "XlaConv" || op == "XlaConvV2")
    unpackFields(schema::ConvolutionAxes(), settings);
  else if (op == "XlaGather")
    unpackFields(schema::GatherAxes(), settings);
  else if (op == "XlaScatter")
    unpackFields(schema::ScatterAxes(), settings);
}

} // namespace sluice
