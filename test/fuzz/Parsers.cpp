// A fuzzer cannot guess a CRC, so a format that has them is also given its bytes within a valid frame.
#include "test/fuzz/Parsers.h"

#include "runtime/formats/Bundle.h"
#include "runtime/formats/Crc32c.h"
#include "runtime/formats/SavedStrings.h"
#include "runtime/formats/SortedTable.h"
#include "runtime/formats/arrays/Literal.h"
#include "runtime/formats/arrays/Npy.h"
#include "runtime/formats/arrays/Npz.h"
#include "runtime/ops/data/Reader.h"
#include "test/fuzz/OpCaller.h"
#include "test/fuzz/Scratch.h"

using namespace sluice::runtime;

namespace sluice::fuzz {

/// The first byte of some inputs chooses the settings.
static uint8_t takeChoice(std::string_view &bytes) {
  uint8_t choice = bytes.empty() ? 0 : bytes.front();
  bytes.remove_prefix(bytes.empty() ? 0 : 1);
  return choice;
}

static bool readTable(std::string_view content) {
  std::vector<char> copy(content.begin(), content.end());
  Allocator allocator;
  Arena memory(allocator);
  Vector<Record> records(allocator);
  return readSortedTable({copy.data(), copy.size()}, "table", allocator, memory, records) == SLUICE_OK;
}

/// A table whose one block has these bytes, of which the last says how it is compressed.
static std::string frameBlock(std::string_view block) {
  constexpr uint64_t kMagic = 0xdb4775248b80fb57;
  Allocator allocator;
  WireWriter table(allocator);
  auto addBlock = [&](std::string_view bytes, WireWriter &handle) {
    handle.writeVarint(table.size());
    handle.writeVarint(bytes.size() - 1);
    table.writeBytes(bytes);
    table.writeFixed(computeMaskedCrc32c(bytes), 4);
  };
  WireWriter handle(allocator);
  addBlock(block, handle);
  WireWriter index(allocator);
  index.writeFixed(0, 2);
  index.writeVarint(handle.size());
  index.write(handle);
  index.writeFixed(0, 5);
  WireWriter footer(allocator);
  footer.writeFixed(0, 2);
  addBlock(index.view(), footer);
  table.writeBytes(std::string(footer.view()).append(40 - footer.size(), '\0'));
  table.writeFixed(kMagic, 8);
  return std::string(table.view());
}

/// The block is that of an index, whose data file holds 64 zeros.
static bool parseCheckpoint(std::string_view bytes) {
  static const Path kPrefix = [] {
    writeScratchFile("model.data-00000-of-00001", std::string(64, '\0'));
    return Path("%s", getScratchPath("model").c_str());
  }();
  Allocator allocator;
  Vector<std::string_view> strings(allocator);
  int64_t count = bytes.empty() ? 0 : bytes.back() % 4;
  sluice_saved_tensor tensor = {.key = "strings"};
  tensor.dtype = SLUICE_STRING;
  tensor.rank = 1;
  tensor.shape = &count;
  tensor.data = bytes.data();
  tensor.bytes = std::ssize(bytes);
  decodeStrings(tensor, strings);

  if (readTable(bytes) || bytes.empty())
    return !bytes.empty();
  std::string table = frameBlock(bytes);
  if (!readTable(table))
    return false;
  writeScratchFile("model.index", table);
  Bundle bundle(allocator);
  return bundle.read(kPrefix) == SLUICE_OK && bundle.join() == SLUICE_OK;
}

static bool parseArray(std::string_view bytes) {
  Result<Array> array = bytes.starts_with("PK") ? parseNpz(bytes, "x", OnlyArray::Always) : parseNpy(bytes);
  return array && !formatLiteral(array->asTensor()).empty();
}

static bool parseInputLiteral(std::string_view bytes) {
  constexpr int32_t kTypes[] = {SLUICE_FLOAT32, SLUICE_FLOAT64, SLUICE_FLOAT16,   SLUICE_BFLOAT16,
                                SLUICE_INT8,    SLUICE_INT64,   SLUICE_UINT16,    SLUICE_UINT64,
                                SLUICE_BOOL,    SLUICE_STRING,  SLUICE_COMPLEX64, SLUICE_COMPLEX128};
  std::string text(bytes);
  bool isTaken = false;
  for (int32_t dtype : kTypes)
    if (Result<Array> array = parseLiteral(text, dtype))
      isTaken |= !formatLiteral(array->asTensor()).empty() && isLiteral(text) && getLiteralRank(text) >= 0;
  return isTaken;
}

static bool readFile(const std::string &path, const std::vector<int64_t> &layout,
                     std::string_view compression) {
  return callOps([&](OpCaller &c) {
           sluice_view reader = c.text("reader");
           sluice_view queue = c.text("queue");
           sluice_view file = c.text(path);
           c.call("queue_open",
                  {queue, queue, c.integers({0, 1, 0, 0, 0, 0}), c.integers({SLUICE_STRING, -1})}, {});
           c.call("queue_enqueue", {queue, c.integer(0), file}, {});
           c.call("queue_close", {queue, c.integer(0)}, {});
           c.call("reader_open", {reader, reader}, {});
           std::vector<sluice_view> inputs = {reader,
                                              queue,
                                              c.integers(layout),
                                              c.text(compression),
                                              c.integer(50),
                                              c.integer(kMayEnd),
                                              c.blank(SLUICE_STRING, {0})};
           auto read = [&] {
             return c.call("zlib_reader_read", inputs,
                           {c.blank(SLUICE_STRING, {-1}), c.blank(SLUICE_STRING, {-1})});
           };
           if (read())
             read();
         }) == SLUICE_OK;
}

static bool parseRecords(std::string_view bytes) {
  uint8_t choice = takeChoice(bytes);
  auto format = static_cast<RecordFormat>(1 + choice % 4);
  Allocator allocator;
  WireWriter file(allocator);
  if (format == RecordFormat::TfRecords && (choice & 8) && bytes.size() >= 8) {
    file.writeBytes(bytes.substr(0, 8));
    file.writeFixed(computeMaskedCrc32c(bytes.substr(0, 8)), 4);
    bytes.remove_prefix(8);
  }
  file.writeBytes(bytes);
  std::vector<int64_t> layout = {static_cast<int64_t>(format), choice >> 4 & 1, 3, choice >> 5 & 1,
                                 choice >> 6};
  return readFile(writeScratchFile("records", file.view()), layout, choice & 4 ? "GZIP" : "");
}

static bool parseCsv(std::string_view bytes) {
  uint8_t choice = takeChoice(bytes);
  constexpr sluice_dtype kTypes[] = {SLUICE_FLOAT32, SLUICE_FLOAT64, SLUICE_INT32, SLUICE_INT64};
  sluice_dtype dtype = kTypes[choice % 4];
  return callOps([&](OpCaller &c) {
           sluice_view word = c.blank(SLUICE_STRING);
           sluice_view selected = choice & 8 ? c.integers({0, 2, 5}) : c.integers({});
           sluice_view fallback = choice & 16 ? c.blank(dtype, {0}) : c.blank(dtype);
           c.call("decode_csv",
                  {c.text(bytes), c.text(","), c.integer(choice & 4), c.text("NA"), selected, word, fallback,
                   word},
                  {c.blank(SLUICE_STRING, {1}), c.blank(dtype, {1}), c.blank(SLUICE_STRING, {1})});
         }) == SLUICE_OK;
}

/// Also a SequenceExample, and a TensorProto.
static bool parseExample(std::string_view bytes) {
  uint8_t choice = takeChoice(bytes);
  constexpr sluice_dtype kTypes[] = {SLUICE_FLOAT32, SLUICE_INT64, SLUICE_STRING, SLUICE_FLOAT32};
  sluice_dtype dtype = kTypes[choice % 4];
  bool isSequence = choice & 4;
  return callOps([&](OpCaller &c) {
           sluice_view key = c.text("k");
           sluice_view flags = c.blank(SLUICE_BOOL, {1});
           if (choice & 16) {
             c.call("parse_tensor", {c.text(bytes), c.integer(1)}, {c.blank(dtype, {-1})});
             return;
           }
           if (!c.call("example_find", {c.text(bytes), key, c.integer(isSequence ? 2 : 1)},
                       {c.blank(SLUICE_STRING, {1, 1}), c.blank(SLUICE_BOOL, {1, 1})}))
             return;
           sluice_view feature = c.text(c.getText());
           if (isSequence)
             c.call("example_steps", {feature, key, flags},
                    {c.blank(SLUICE_STRING, {-1}), c.blank(SLUICE_INT64, {-1})});
           else if (choice & 8)
             c.call("example_dense", {feature, key, flags, c.blank(dtype, {0})}, {c.blank(dtype, {1, 2})});
           else
             c.call("example_ragged", {feature, key}, {c.blank(dtype, {-1}), c.blank(SLUICE_INT64, {-1})});
         }) == SLUICE_OK;
}

static bool parseWav(std::string_view bytes) {
  uint8_t choice = takeChoice(bytes);
  return callOps([&](OpCaller &c) {
           c.call("decode_wav", {c.text(bytes), c.integer(choice % 8 - 1), c.integer(choice / 8 % 4 - 1)},
                  {c.blank(SLUICE_FLOAT32, {-1, -1}), c.blank(SLUICE_INT32)});
         }) == SLUICE_OK;
}

/// The FlatBuffer of TensorFlow Text's fast tokenizer, or of its normaliser.
static bool parseTokenizer(std::string_view bytes) {
  uint8_t choice = takeChoice(bytes);
  return callOps([&](OpCaller &c) {
           sluice_view model = c.blank(SLUICE_UINT8, {std::ssize(bytes)});
           std::ranges::copy(bytes, static_cast<char *>(model.data));
           sluice_view text = c.text("The café's doors opened");
           sluice_view words = c.blank(SLUICE_STRING, {-1});
           auto numbers = [&] { return c.blank(SLUICE_INT64, {-1}); };
           if (choice % 3 == 0)
             c.call("fast_wordpiece", {text, model}, {words, numbers(), numbers(), numbers(), numbers()});
           else if (choice % 3 == 1)
             c.call("fast_wordpiece_join", {c.integers({2, 1, 2}), c.integers({0, 3}), model},
                    {c.blank(SLUICE_STRING, {1})});
           else
             c.call("fast_bert_normalize", {text, model, c.integer(1)}, {words, numbers(), numbers()});
         }) == SLUICE_OK;
}

static bool parseJsonExample(std::string_view bytes) {
  return callOps([&](OpCaller &c) {
           c.call("example_from_json", {c.text(bytes)}, {c.blank(SLUICE_STRING, {1})});
         }) == SLUICE_OK;
}

/// A TensorProto of rank 1, or the field 1 of any protocol buffer.
static bool parseMessage(std::string_view bytes) {
  uint8_t choice = takeChoice(bytes);
  return callOps([&](OpCaller &c) {
           std::vector results = {c.blank(choice % 2 == 0 ? SLUICE_STRING : SLUICE_INT64, {-1}),
                                  c.blank(SLUICE_INT64, {-1})};
           if (choice % 8 < 2)
             c.call("parse_runs", {c.text(bytes)}, results);
           else
             c.call("proto_field", {c.text(bytes), c.integer(1), c.integer(int64_t{choice % 8 / 2 - 1} * 4)},
                    results);
         }) == SLUICE_OK;
}

std::span<const Parser> getParsers() {
  static constexpr Parser kParsers[] = {{"checkpoint", parseCheckpoint},
                                        {"csv", parseCsv},
                                        {"example", parseExample},
                                        {"json", parseJsonExample},
                                        {"literal", parseInputLiteral},
                                        {"message", parseMessage},
                                        {"npy", parseArray},
                                        {"records", parseRecords},
                                        {"tokenizer", parseTokenizer},
                                        {"wav", parseWav}};
  return kParsers;
}

} // namespace sluice::fuzz
