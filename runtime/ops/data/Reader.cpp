#include "runtime/ops/data/Reader.h"

#include "runtime/formats/Crc32c.h"
#include "runtime/ops/FileAccess.h"

#include <charconv>

namespace sluice::runtime {

/// Of the ops that read.
static constexpr int64_t kFoldersInput = 6;

void Reader::restart() {
  Guard guard(mutex);
  stream.close();
  place = {};
}

void Reader::save(WireWriter &writer) {
  Guard guard(mutex);
  for (int64_t word : {place.hasFile, place.offset, place.number, place.records, place.files})
    writer.writeFixed(word, 8);
  writer.writeBytes(place.hasFile ? name.view() : "");
}

/// The next read opens the file again.
sluice_status Reader::restore(std::string_view bytes, bool commits) {
  WireReader reader(bytes);
  Place saved;
  for (int64_t *word : {&saved.hasFile, &saved.offset, &saved.number, &saved.records, &saved.files}) {
    *word = static_cast<int64_t>(reader.readFixed(8));
    if (*word < 0 || *word > INT64_MAX / 2 || reader.hasFailed())
      return fail(SLUICE_DATA_LOSS, "the checkpoint's place of a reader is damaged");
  }
  if (!commits)
    return SLUICE_OK;
  Guard guard(mutex);
  stream.close();
  name.truncate(0);
  name.writeBytes(reader.getRest());
  place = saved;
  return name.hasFailed() ? SLUICE_RESOURCE_EXHAUSTED : SLUICE_OK;
}

std::pair<int64_t, int64_t> Reader::getCounts() {
  Guard guard(mutex);
  return {place.records, place.files};
}

sluice_status Reader::findLine(Record &record) {
  for (size_t searched = 0;; searched = stream.getWindow().size()) {
    if (sluice_status status = stream.fill(searched + 1))
      return status;
    std::string_view window = stream.getWindow();
    if (size_t end = window.find('\n', searched); end != std::string_view::npos) {
      record = {window.substr(0, end), static_cast<int64_t>(end) + 1};
      return SLUICE_OK;
    }
    if (window.size() == searched) {
      record = window.find_first_not_of('\r') == std::string_view::npos ? Record()
                                                                        : Record{window, std::ssize(window)};
      return SLUICE_OK;
    }
  }
}

/// A record is its length in eight bytes, the CRC of those, its bytes, and their CRC.
sluice_status Reader::findTfRecord(Record &record) {
  constexpr uint64_t kHeader = 12;
  constexpr uint64_t kFooter = 4;
  if (sluice_status status = stream.fill(kHeader); status != SLUICE_OK || stream.getWindow().empty())
    return status;
  WireReader header(stream.getWindow());
  uint64_t length = header.readFixed(8);
  uint64_t crc = header.readFixed(4);
  if (header.hasFailed())
    return stream.reportDamage("the file ends within a record");
  if (crc != computeMaskedCrc32c(stream.getWindow().substr(0, 8)) || length >= SLUICE_TOO_MANY_BYTES)
    return stream.reportDamage(stream.getWindow().starts_with("\x1f\x8b")
                                   ? "it looks compressed, but the graph does not say GZIP"
                                   : "the length of a record is damaged");
  if (sluice_status status = stream.fill(kHeader + length + kFooter))
    return status;
  WireReader body(stream.getWindow().substr(kHeader));
  std::string_view value = body.readBytes(length);
  crc = body.readFixed(kFooter);
  if (body.hasFailed() || crc != computeMaskedCrc32c(value))
    return stream.reportDamage(body.hasFailed() ? "the file ends within a record"
                                                : "a record does not match its CRC");
  record = {value, static_cast<int64_t>(kHeader + length + kFooter)};
  return SLUICE_OK;
}

sluice_status Reader::findRecord(const RecordLayout &layout, Record &record) {
  if (layout.format == RecordFormat::Lines)
    return findLine(record);
  if (layout.format == RecordFormat::TfRecords)
    return findTfRecord(record);
  if (layout.format != RecordFormat::FixedLength) {
    sluice_status status = layout.format == RecordFormat::Names ? SLUICE_OK : stream.fill(UINT64_MAX);
    record = {layout.format == RecordFormat::Names ? name.view() : stream.getWindow(), 0};
    return status;
  }
  if (sluice_status status = stream.fill(layout.length + layout.footer))
    return status;
  int64_t left = std::ssize(stream.getWindow()) - layout.footer;
  if (left >= layout.length)
    record = {stream.getWindow().substr(0, layout.length), layout.hop > 0 ? layout.hop : layout.length};
  return layout.isStrict && left > 0 && left < layout.length
             ? stream.reportDamage("the file ends within a record")
             : SLUICE_OK;
}

/// A key is the file's name, and for a part of it the number of a line or a record, or the offset.
bool Reader::addStrings(Call &call, RecordFormat format, std::string_view value,
                        Vector<StringHandle> &strings) const {
  char suffix[24] = ":";
  char *end = suffix;
  if (format == RecordFormat::Lines || format == RecordFormat::FixedLength)
    end = std::to_chars(suffix + 1, std::end(suffix), place.number + (format == RecordFormat::Lines ? 1 : 0))
              .ptr;
  else if (format == RecordFormat::TfRecords)
    end = std::to_chars(suffix + 1, std::end(suffix), place.offset).ptr;
  auto isDropped = [&](char letter) { return format == RecordFormat::Lines && letter == '\r'; };
  int64_t length =
      std::ssize(value) - (format == RecordFormat::Lines ? std::ranges::count_if(value, isDropped) : 0);
  StringHandle handles[2] = {};
  char *key = allocateString(call.context.strings, std::ssize(name.view()) + (end - suffix), handles[0]);
  char *text = allocateString(call.context.strings, length, handles[1]);
  if (!key || !text || !strings.push(handles[0]) || !strings.push(handles[1]))
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  std::copy(suffix, end, std::ranges::copy(name.view(), key).out);
  if (length == std::ssize(value))
    std::ranges::copy(value, text);
  else
    std::ranges::remove_copy_if(value, text, isDropped);
  return true;
}

void Reader::endFile() {
  stream.close();
  place.hasFile = 0;
  ++place.files;
}

/// The queue runners of replicas take the records in turn. Replicas are the processes that have no functions
/// of their own.
static bool isInShard(const Call &call, int64_t record) {
  const sluice_instance &instance = call.context.instance;
  bool isSharded = call.context.caller == Caller::Runner && instance.job && !instance.model.entries->others;
  return !isSharded || record % instance.model.job->process_count == instance.getRank();
}

/// A file that cannot be opened is passed over after its error. A damaged record fails again at each read.
bool Reader::readFile(Call &call, const RecordLayout &layout, int64_t count, Vector<StringHandle> &strings) {
  bool isWhole = layout.format == RecordFormat::Names || layout.format == RecordFormat::WholeFiles;
  if (layout.format == RecordFormat::FixedLength)
    place.offset = std::max(place.offset, layout.header);
  if (!stream.isOpen() && layout.format != RecordFormat::Names) {
    Path path("%.*s", static_cast<int>(std::min<size_t>(name.view().size(), PATH_MAX)), name.view().data());
    if (!checkMayRead(call, kFoldersInput, path) ||
        !call.check(stream.open(name.view(), layout.makeDecoder)) || !call.check(stream.skip(place.offset))) {
      endFile();
      return false;
    }
  }
  while (place.hasFile && strings.size() < 2 * count) {
    Record record;
    // The good records before a damaged one are given first.
    if (sluice_status status = findRecord(layout, record))
      return !strings.empty() || call.check(status);
    bool isGiven =
        record.size >= 0 && (layout.format != RecordFormat::Lines || place.number >= layout.header);
    if (isGiven && isInShard(call, place.records) && !addStrings(call, layout.format, record.value, strings))
      return false;
    place.records += isGiven ? 1 : 0;
    ++place.number;
    if (isWhole || record.size < 0) {
      endFile();
    } else {
      place.offset += record.size;
      if (!call.check(stream.skip(record.size)))
        return false;
    }
  }
  return true;
}

bool Reader::startFile(Call &call, std::string_view item) {
  WireReader reader(item);
  ItemPart part;
  if (!part.read(reader) || countElements(part.shape, part.rank) != 1)
    return call.fail(SLUICE_INVALID_ARGUMENT, "each item of its queue must be one name");
  name.truncate(0);
  name.writeBytes(part.data.substr(8));
  place = {.hasFile = 1, .records = place.records, .files = place.files};
  return !name.hasFailed() || call.check(SLUICE_RESOURCE_EXHAUSTED);
}

bool Reader::readInTurn(Call &call, Waiter &waiter, Queue &files, const RecordLayout &layout, int64_t count,
                        int64_t flags, Vector<StringHandle> &strings) {
  Items next(allocator);
  while (true) {
    {
      Guard guard(mutex);
      if ((!next.empty() && !startFile(call, next.back())) ||
          (place.hasFile && !readFile(call, layout, count, strings)))
        return false;
    }
    if (!next.empty())
      files.release(next.pop());
    if (!strings.empty())
      return true;
    if (!waiter.dequeue(files, 1, flags, next) || next.empty())
      return call.context.isOk();
  }
}

bool Reader::read(Call &call, Queue &files, const RecordLayout &layout, int64_t count, int64_t flags,
                  Vector<StringHandle> &strings) {
  Waiter waiter(call);
  if (pthread_mutex_trylock(&turn) != 0) {
    waiter.letGo();
    pthread_mutex_lock(&turn);
  }
  bool isOk = readInTurn(call, waiter, files, layout, count, flags, strings);
  pthread_mutex_unlock(&turn);
  return isOk;
}

} // namespace sluice::runtime
