// The ops on readers. Input 0 is the reader's name.
#include "runtime/ops/data/Reader.h"

using namespace sluice::runtime;

static Reader &getReader(const Call &call) { return *static_cast<Reader *>(getResource(call, 0).reader); }

/// Takes its key in a checkpoint.
SLUICE_OP(reader_open) {
  sluice_instance &instance = call.context.instance;
  StringHandle name = call.input<StringHandle>(0).front();
  return instance.resources.find(name) ||
         call.check(instance.resources.addReader(name, call.text(1),
                                                 instance.allocator.create<Reader>(instance.allocator)));
}

SLUICE_OP(reader_reset) {
  getReader(call).restart();
  return true;
}

/// Gives the numbers of records and of finished files.
SLUICE_OP(reader_count) {
  auto [records, files] = getReader(call).getCounts();
  call.output<int64_t>(0)[0] = records;
  call.output<int64_t>(0)[1] = files;
  return true;
}

bool sluice::runtime::readRecords(Call &call, DecoderFactory *makeDecoder) {
  std::span<const int64_t> words = call.input<int64_t>(2);
  std::string_view compression = call.text(3);
  int64_t flags = call.integer(5);
  RecordLayout layout{static_cast<RecordFormat>(words[0]),
                      words[1],
                      words[2],
                      words[3],
                      words[4],
                      (flags & kMayEnd) != 0,
                      compression.empty() ? nullptr : makeDecoder};
  if (!compression.empty() && compression != "GZIP" && compression != "ZLIB")
    return call.fail(SLUICE_INVALID_ARGUMENT, "the compression must be empty, GZIP or ZLIB");
  if (std::ranges::any_of(words, [](int64_t word) { return word < 0 || word >= SLUICE_TOO_MANY_BYTES; }) ||
      (layout.format == RecordFormat::FixedLength && layout.length == 0) || call.integer(4) < 0)
    return call.fail(SLUICE_INVALID_ARGUMENT,
                     "its sizes must not be negative, and a record must have a length");
  Vector<StringHandle> strings(call.context.instance.allocator);
  int64_t most = std::min(call.integer(4), SLUICE_TOO_MANY_BYTES);
  if (most > 0 && !getReader(call).read(call, *getResource(call, 1).queue, layout, most, flags, strings))
    return false;
  int64_t count = strings.size() / 2;
  for (int64_t output : {0, 1}) {
    auto *handles = static_cast<StringHandle *>(call.allocate(output, {&count, 1}));
    if (!handles)
      return false;
    for (int64_t index = 0; index < count; ++index)
      handles[index] = strings[2 * index + output];
  }
  return true;
}

/// Takes the name of a queue of files, a RecordLayout's five numbers, the compression, the most records to
/// read, QueueFlags, and the folders that it may read. Gives the keys and the values.
SLUICE_OP(reader_read) { return readRecords(call, nullptr); }
