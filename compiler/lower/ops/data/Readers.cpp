// The ops that read records from the files that a queue names.
#include "compiler/graph/Variables.h"
#include "compiler/lower/OpTable.h"
#include "compiler/lower/ops/data/Queues.h"
#include "compiler/lower/ops/state/Files.h"
#include "dialects/common/ElementTypes.h"
#include "dialects/graph/Nodes.h"

#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace sluice::lower {

using runtime::RecordFormat;
using Kind = Object::Kind;

Tensors readRecords(State &state, graph::NodeOp node, const Object &reader, const Object &files,
                    const Records &records, Size count, int64_t flags) {
  Emitter &emit = state.emit;
  Tensor layout = emit.fromSizes(
      {static_cast<int64_t>(records.format), records.header, records.length, records.footer, records.hop},
      emit.builder.getI64Type(), 5);
  // Only a program that may need it links zlib.
  bool isPlain = state.program.findText(records.compression) == "";
  Type strings = RankedTensorType::get(ShapedType::kDynamic, records.compression.element());
  ValueRange outputs =
      emit.callAllocating(isPlain ? "reader_read" : "zlib_reader_read",
                          {getName(state, reader), getName(state, files), layout, records.compression,
                           emit.integer(count), emit.integer(flags), listFolders(state, node)},
                          {strings, strings});
  Tensor keys = emit.wrap(outputs[0]);
  return {keys, emit.wrap(outputs[1]).reshape(keys.shape())};
}

static Records getRecords(Node &user, graph::NodeOp reader) {
  auto get = [&](StringRef name) -> int64_t {
    auto value = reader.getSettings().getAs<IntegerAttr>(name);
    return value ? value.getInt() : 0;
  };
  RecordFormat format = llvm::StringSwitch<RecordFormat>(reader.getOp())
                            .StartsWith("Identity", RecordFormat::Names)
                            .StartsWith("WholeFile", RecordFormat::WholeFiles)
                            .StartsWith("TextLine", RecordFormat::Lines)
                            .StartsWith("FixedLength", RecordFormat::FixedLength)
                            .Default(RecordFormat::TfRecords);
  StringRef compression =
      graph::getTextSetting(reader, format == RecordFormat::FixedLength ? "encoding" : "compression_type");
  return {format,
          get("header_bytes") + get("skip_header_lines"),
          get("record_bytes"),
          get("footer_bytes"),
          get("hop_bytes"),
          user.program.makeStrings(user.emit, compression, {})};
}

static Results lowerReader(Node &node) {
  declareResource(node, Kind::Reader, graph::getVariableSymbol(node.op));
  return {};
}

static Results lowerRead(Node &node) {
  Object *reader = node.object(0, Kind::Reader);
  Object *files = node.object(1, Kind::Queue);
  bool isOne = node.inputs().size() == 2;
  std::optional<Size> count = isOne ? Size(1) : node.size(2);
  if (!reader || !files || !count)
    return {};
  if (files->components.size() != 1 || !isString(files->components.front().element))
    return node.fail("its queue must hold one string in each item");
  Tensors parts = readRecords(node.state, node.op, *reader, *files, getRecords(node, reader->node), *count);
  return isOne ? Results{parts[0].reshape({}), parts[1].reshape({})} : Results{parts[0], parts[1]};
}

static Results lowerCount(Node &node) {
  Object *reader = node.object(0, Kind::Reader);
  if (!reader)
    return {};
  Tensor counts =
      node.emit.call("reader_count", getName(node.state, *reader), {{node.outputType(), {2}}}).front();
  return counts.slice(0, node.getOp().contains("Records") ? 0 : 1, 1).reshape({});
}

static Results lowerReset(Node &node) {
  if (Object *reader = node.object(0, Kind::Reader))
    node.emit.call("reader_reset", getName(node.state, *reader), {});
  return {};
}

ArrayRef<Lowering> getReaderOps() {
  static constexpr Lowering kOps[] = {
      {"FixedLengthRecordReader", lowerReader},
      {"FixedLengthRecordReaderV2", lowerReader},
      {"IdentityReader", lowerReader},
      {"IdentityReaderV2", lowerReader},
      {"ReaderNumRecordsProduced", lowerCount},
      {"ReaderNumRecordsProducedV2", lowerCount},
      {"ReaderNumWorkUnitsCompleted", lowerCount},
      {"ReaderNumWorkUnitsCompletedV2", lowerCount},
      {"ReaderRead", lowerRead},
      {"ReaderReadUpTo", lowerRead},
      {"ReaderReadUpToV2", lowerRead},
      {"ReaderReadV2", lowerRead},
      {"ReaderReset", lowerReset},
      {"ReaderResetV2", lowerReset},
      {"TextLineReader", lowerReader},
      {"TextLineReaderV2", lowerReader},
      {"TFRecordReader", lowerReader},
      {"TFRecordReaderV2", lowerReader},
      {"WholeFileReader", lowerReader},
      {"WholeFileReaderV2", lowerReader},
  };
  return kOps;
}

} // namespace sluice::lower
