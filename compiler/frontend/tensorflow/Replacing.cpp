#include "compiler/frontend/tensorflow/Replacing.h"

#include "compiler/frontend/tensorflow/Attributes.h"
#include "compiler/support/Files.h"
#include "dialects/common/Weights.h"

#include "compiler/frontend/tensorflow/Formats.h"
#include "compiler/frontend/tensorflow/Protobuf.h"
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

using namespace mlir;
using google::protobuf::Message;
using google::protobuf::TextFormat;

namespace sluice {

namespace {
/// The file has been read before, and the parser would print a warning for each field that it skips.
struct IgnoredErrors : google::protobuf::io::ErrorCollector {
  void AddError(int, int, const std::string &) override {}
};

/// Our schema lacks most fields. A binary file keeps them as unknown ones, but text has to be patched in
/// place.
class Replacer {
public:
  Replacer(DictionaryAttr values, StringSet<> &replaced) : values(values), replaced(replaced) {}

  llvm::Expected<std::string> run(StringRef content, const ImportedModel &model);

private:
  using Places = const TextFormat::ParseInfoTree *;

  llvm::Error visit(schema::Graph &graph, Places places);
  llvm::Error visit(schema::MetaGraph &meta, Places places) {
    return visit(*meta.mutable_graph_def(), enter(places, meta, "graph_def"));
  }
  llvm::Error visit(schema::SavedModel &model, Places places);
  llvm::Error replace(const std::string &name, schema::AttrValue &setting, Places places);
  static Places enter(Places places, const Message &message, const char *field, int index = -1) {
    return places ? places->GetTreeForNested(message.GetDescriptor()->FindFieldByName(field), index)
                  : nullptr;
  }
  template <typename File>
  llvm::Expected<std::string> rewrite(StringRef content, bool isText);
  std::string patch(StringRef text) const;

  DictionaryAttr values;
  StringSet<> &replaced;
  /// In the order of the text.
  std::vector<std::pair<TextFormat::ParseLocationRange, std::string>> patches;
};
} // namespace

llvm::Error Replacer::replace(const std::string &name, schema::AttrValue &setting, Places places) {
  auto value = values.getAs<ElementsAttr>(name);
  if (!value || !isa<FloatType>(value.getElementType()))
    return llvm::Error::success();
  if (importStaticType(setting.tensor().dtype(), setting.tensor().tensor_shape(), values.getContext()) !=
      value.getType())
    return makeError("the constant '{0}' has another type or shape than the checkpoint's; the checkpoint "
                     "belongs to another graph",
                     name);
  schema::Tensor tensor;
  tensor.set_dtype(setting.tensor().dtype());
  *tensor.mutable_tensor_shape() = setting.tensor().tensor_shape();
  tensor.set_tensor_content(copyBytes(value));
  if (places)
    patches.emplace_back(
        places->GetLocationRange(schema::AttrValue::descriptor()->FindFieldByName("tensor"), -1),
        "tensor { " + tensor.ShortDebugString() + " }");
  *setting.mutable_tensor() = std::move(tensor);
  replaced.insert(name);
  return llvm::Error::success();
}

llvm::Error Replacer::visit(schema::Graph &graph, Places places) {
  for (auto [number, node] : llvm::enumerate(*graph.mutable_node())) {
    for (auto [index, attribute] : llvm::enumerate(*node.mutable_attr())) {
      if (node.op() != "Const" || attribute.key() != "value" || !attribute.value().has_tensor())
        continue;
      Places inner = enter(enter(places, graph, "node", static_cast<int>(number)), node, "attr",
                           static_cast<int>(index));
      if (llvm::Error error =
              replace(node.name(), *attribute.mutable_value(), enter(inner, attribute, "value")))
        return error;
    }
  }
  return llvm::Error::success();
}

llvm::Error Replacer::visit(schema::SavedModel &model, Places places) {
  for (auto [index, meta] : llvm::enumerate(*model.mutable_meta_graphs()))
    if (llvm::Error error = visit(meta, enter(places, model, "meta_graphs", static_cast<int>(index))))
      return error;
  return llvm::Error::success();
}

std::string Replacer::patch(StringRef text) const {
  constexpr int kTabWidth = 8;
  std::string result;
  TextFormat::ParseLocation here(0, 0);
  auto advanceTo = [&](TextFormat::ParseLocation place) {
    size_t count = 0;
    for (; count < text.size() && std::pair(here.line, here.column) < std::pair(place.line, place.column);
         ++count) {
      here.column += text[count] == '\t' ? kTabWidth - here.column % kTabWidth : 1;
      if (text[count] == '\n')
        here = {here.line + 1, 0};
    }
    return std::exchange(text, text.drop_front(count)).take_front(count);
  };
  for (const auto &[range, replacement] : patches) {
    result += advanceTo(range.start);
    result += replacement;
    advanceTo(range.end);
  }
  return result + text.str();
}

template <typename File>
llvm::Expected<std::string> Replacer::rewrite(StringRef content, bool isText) {
  File file;
  std::string text = isText ? decodeText(content).value_or(content.str()) : "";
  TextFormat::ParseInfoTree places;
  TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.WriteLocationsTo(&places);
  IgnoredErrors errors;
  parser.RecordErrorsTo(&errors);
  if (isText ? !parser.ParseFromString(text, &file) : !parseBinary(content, file))
    return makeError("the model's file has changed while it was read");
  if (llvm::Error error = visit(file, isText ? &places : nullptr))
    return error;
  if (replaced.empty())
    return content.str();
  return isText ? patch(text) : file.SerializeAsString();
}

llvm::Expected<std::string> Replacer::run(StringRef content, const ImportedModel &model) {
  if (model.format == getName(ModelFormat::GraphDef))
    return rewrite<schema::Graph>(content, model.isText);
  return model.format == getName(ModelFormat::MetaGraph) ? rewrite<schema::MetaGraph>(content, model.isText)
                                                         : rewrite<schema::SavedModel>(content, model.isText);
}

llvm::Expected<std::string> replaceGraphConstants(const ImportedModel &model, DictionaryAttr values,
                                                  StringSet<> &replaced) {
  llvm::Expected<MappedFile> file = mapFile(model.filesRead.front());
  if (!file)
    return file.takeError();
  return Replacer(values, replaced).run((*file)->getBuffer(), model);
}

} // namespace sluice
