// Nothing here makes a std::string, so a program needs no libstdc++ itself.
#include "runtime/ops/text/SentencePiece.h"

#include "runtime/ops/text/Kept.h"
#include "runtime/ops/text/Tokens.h"

#include <cinttypes>
#include <sentencepiece_processor.h>

using namespace sluice::runtime;
using sentencepiece::ImmutableSentencePieceText;
using sentencepiece::SentencePieceProcessor;

namespace {
/// Input 1 of each op is the model, as one string.
enum SentencePieceInput : uint8_t {
  Model = 1,
  Reverses,
  AddsStart,
  AddsEnd,
  Choices,
  Smoothing,
  GivesChoices
};

struct LoadedModel {
  Allocator allocator;
  Vector<char> bytes{allocator};
  SentencePieceProcessor processor;
};
} // namespace

static constinit Kept<LoadedModel> keptModels;

[[gnu::destructor]] static void forgetModels() { keptModels.clear(); }

static bool load(SentencePieceProcessor &processor, std::string_view model, Message &problem) {
  sentencepiece::util::Status status = processor.LoadFromSerializedProto(model);
  if (!status.ok())
    problem.append("its SentencePiece model is damaged: %s", status.message());
  return status.ok();
}

bool sluice::runtime::checkSentencePieceModel(std::string_view model, Message &problem) {
  SentencePieceProcessor processor;
  return load(processor, model, problem);
}

/// `use(processor)` gives false if it has failed the call.
template <typename Use>
static bool withProcessor(Call &call, Use use) {
  std::string_view model = call.text(Model);
  if (const LoadedModel *kept = keptModels.find([&](const LoadedModel &each) {
        return std::string_view(each.bytes.begin(), each.bytes.end()) == model;
      }))
    return use(kept->processor);
  auto *loaded = Allocator().create<LoadedModel>();
  if (!loaded)
    return call.check(SLUICE_RESOURCE_EXHAUSTED);
  Message problem;
  bool isLoaded =
      (loaded->bytes.grow(std::ssize(model)) || call.check(SLUICE_RESOURCE_EXHAUSTED)) &&
      (load(loaded->processor, model, problem) || call.fail(SLUICE_INVALID_ARGUMENT, "%s", problem.text()));
  if (isLoaded)
    std::ranges::copy(model, loaded->bytes.begin());
  bool succeeds = isLoaded && use(loaded->processor);
  if (!isLoaded || !keptModels.keep(loaded))
    Allocator().destroy(loaded);
  return succeeds;
}

static bool checkStatus(Call &call, const sentencepiece::util::Status &status) {
  return status.ok() || call.fail(SLUICE_INVALID_ARGUMENT, "%s", status.message());
}

static bool checkId(Call &call, const SentencePieceProcessor &processor, int64_t id) {
  return (id >= 0 && id < processor.GetPieceSize()) ||
         call.fail(SLUICE_OUT_OF_RANGE, "the id %" PRId64 " is not in [0, %d)", id, processor.GetPieceSize());
}

static bool addRow(Call &call, const SentencePieceProcessor &processor,
                   const ImmutableSentencePieceText &pieces, TokenRows &tokens) {
  int first = call.integer(AddsStart) ? -1 : 0;
  int last = static_cast<int>(pieces.pieces_size()) - (call.integer(AddsEnd) ? 0 : 1);
  for (int step = 0; step <= last - first; ++step) {
    int index = call.integer(Reverses) ? last - step : first + step;
    if (index >= 0 && std::cmp_less(index, pieces.pieces_size())) {
      auto piece = pieces.pieces(index);
      tokens.add({piece.begin(), piece.end()}, piece.piece(), piece.id());
      continue;
    }
    int id = index < 0 ? processor.bos_id() : processor.eos_id();
    if (id < 0)
      return call.fail(SLUICE_INVALID_ARGUMENT, "its model has no token for the %s of a text",
                       index < 0 ? "start" : "end");
    tokens.add({}, processor.IdToPiece(id), id);
  }
  tokens.endRow();
  return true;
}

static bool encodeRow(Call &call, const SentencePieceProcessor &processor, int64_t row, TokenRows &tokens) {
  std::string_view text = call.text(0, row);
  int choices = call.input<int32_t>(Choices)[row];
  if (!checkUtf8(call, text))
    return false;
  if (call.integer(GivesChoices)) {
    sentencepiece::ImmutableNBestSentencePieceText best;
    bool succeeds = checkStatus(call, processor.NBestEncode(text, choices, best.mutable_proto()));
    for (int index = 0; succeeds && std::cmp_less(index, best.nbests_size()); ++index)
      succeeds = addRow(call, processor, best.nbests(index), tokens);
    return succeeds;
  }
  ImmutableSentencePieceText pieces;
  float smoothing = call.input<float>(Smoothing)[row];
  return checkStatus(call, choices == 0 || choices == 1
                               ? processor.Encode(text, pieces.mutable_proto())
                               : processor.SampleEncode(text, choices, smoothing, pieces.mutable_proto())) &&
         addRow(call, processor, pieces, tokens);
}

/// Takes strings and the `SentencePieceInput`s, with an i32 `Choices` and an f32 `Smoothing` for each string.
/// Gives `TokenRows`.
SLUICE_OP(sentencepiece_encode) {
  return withProcessor(call, [&](const SentencePieceProcessor &processor) {
    TokenRows tokens(call);
    for (int64_t row = 0; row < countElements(call.getInput(0)); ++row)
      if (!encodeRow(call, processor, row, tokens))
        return false;
    return tokens.give();
  });
}

template <typename Item>
static bool decodeRows(Call &call, const SentencePieceProcessor &processor, const auto &read) {
  std::span<const int64_t> splits = call.input<int64_t>(Reverses + 1);
  if (!checkSplits(call, splits, countElements(call.getInput(0))))
    return false;
  return buildStrings(call, [&](int64_t row, TextBuilder &text) {
    std::vector<Item> items;
    for (int64_t index = splits[row]; index < splits[row + 1]; ++index)
      items.push_back(read(index));
    if (call.integer(Reverses))
      std::ranges::reverse(items);
    ImmutableSentencePieceText decoded;
    bool succeeds = checkStatus(call, processor.Decode(items, decoded.mutable_proto()));
    text.writeBytes(decoded.text());
    return succeeds;
  });
}

/// Takes pieces or i32 ids, the model, `Reverses`, and the splits. Gives a string for each row.
SLUICE_OP(sentencepiece_decode) {
  return withProcessor(call, [&](const SentencePieceProcessor &processor) {
    if (call.getInput(0).dtype == SLUICE_STRING)
      return decodeRows<std::string_view>(call, processor,
                                          [&](int64_t index) { return call.text(0, index); });
    std::span<const int32_t> ids = call.input<int32_t>(0);
    return std::ranges::all_of(ids, [&](int32_t id) { return checkId(call, processor, id); }) &&
           decodeRows<int>(call, processor, [&](int64_t index) { return ids[index]; });
  });
}

/// Takes pieces and the model. Gives i32 ids, and then the size of the vocabulary.
SLUICE_OP(sentencepiece_ids) {
  return withProcessor(call, [&](const SentencePieceProcessor &processor) {
    std::span<int32_t> ids = call.output<int32_t>(0);
    for (int64_t index = 0; index < std::ssize(ids); ++index)
      ids[index] = processor.PieceToId(call.text(0, index));
    call.output<int32_t>(1).front() = processor.GetPieceSize();
    return true;
  });
}

/// Takes i32 ids and the model.
SLUICE_OP(sentencepiece_pieces) {
  return withProcessor(call, [&](const SentencePieceProcessor &processor) {
    return buildStrings(call, [&](int64_t index, TextBuilder &text) {
      int32_t id = call.input<int32_t>(0)[index];
      if (!checkId(call, processor, id))
        return false;
      text.writeBytes(processor.IdToPiece(id));
      return true;
    });
  });
}
