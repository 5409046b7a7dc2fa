// The ops that read records from the files that a queue names.
#include "compiler/graph/Variables.h"
#include "compiler/lower/OpRecord.h"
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
  RecordFormat format =
      llvm::StringSwitch<RecordFormat>(reader.getOp())
          .Cases({"IdentityReader", "IdentityReaderV2"}, RecordFormat::Names)
          .Cases({"WholeFileReader", "WholeFileReaderV2"}, RecordFormat::WholeFiles)
          .Cases({"TextLineReader", "TextLineReaderV2"}, RecordFormat::Lines)
          .Cases({"FixedLengthRecordReader", "FixedLengthRecordReaderV2"}, RecordFormat::FixedLength)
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

template <bool countsRecords>
static Results lowerCount(Node &node) {
  Object *reader = node.object(0, Kind::Reader);
  if (!reader)
    return {};
  Tensor counts =
      node.emit.call("reader_count", getName(node.state, *reader), {{node.outputType(), {2}}}).front();
  return counts.slice(0, countsRecords ? 0 : 1, 1).reshape({});
}

static Results lowerReset(Node &node) {
  if (Object *reader = node.object(0, Kind::Reader))
    node.emit.call("reader_reset", getName(node.state, *reader), {});
  return {};
}

ArrayRef<OpRecord> getReaderOps() {
  using enum Trait;
  static constexpr OpRecord kOps[] = {
      {"FixedLengthRecordReader", lowerReader, DeclaresReader},
      {"FixedLengthRecordReaderV2", lowerReader, DeclaresReader},
      {"IdentityReader", lowerReader, DeclaresReader},
      {"IdentityReaderV2", lowerReader, DeclaresReader},
      {"ReaderNumRecordsProduced", lowerCount<true>, OnlyReads},
      {"ReaderNumRecordsProducedV2", lowerCount<true>, OnlyReads},
      {"ReaderNumWorkUnitsCompleted", lowerCount<false>, OnlyReads},
      {"ReaderNumWorkUnitsCompletedV2", lowerCount<false>, OnlyReads},
      {"ReaderRead", lowerRead, dequeuesFrom(1) | readsFilesIn(1)},
      {"ReaderReadUpTo", lowerRead, dequeuesFrom(1) | readsFilesIn(1)},
      {"ReaderReadUpToV2", lowerRead, dequeuesFrom(1) | readsFilesIn(1)},
      {"ReaderReadV2", lowerRead, dequeuesFrom(1) | readsFilesIn(1)},
      {"ReaderReset", lowerReset},
      {"ReaderResetV2", lowerReset},
      {"TextLineReader", lowerReader, DeclaresReader},
      {"TextLineReaderV2", lowerReader, DeclaresReader},
      {"TFRecordReader", lowerReader, DeclaresReader},
      {"TFRecordReaderV2", lowerReader, DeclaresReader},
      {"WholeFileReader", lowerReader, DeclaresReader},
      {"WholeFileReaderV2", lowerReader, DeclaresReader},
  };
  return kOps;
}

} // namespace sluice::lower
