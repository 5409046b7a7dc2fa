// The protocol buffer Summary, which TensorBoard reads. Each op gives one string.
#include "runtime/ops/text/Text.h"

#include <array>
#include <cfloat>
#include <cmath>
#include <ctime>

using namespace sluice::runtime;

namespace {
/// A summary repeats the field `Value`, which has the others.
enum SummaryField : uint8_t {
  Value = 1,
  Tag = 1,
  SimpleValue = 2,
  Image = 4,
  Histogram = 5,
  Audio = 6,
  Tensor = 8,
  Metadata = 9
};
enum HistogramField : uint8_t { Min = 1, Max, Count, Sum, SumOfSquares, BucketLimits, Buckets };
enum ImageField : uint8_t { Height = 1, Width, ColorSpace, Png };
enum AudioField : uint8_t { SampleRate = 1, Channels, Frames, Wav, ContentType };
} // namespace

static void writeTag(TextBuilder &value, std::string_view tag) {
  if (!tag.empty())
    value.writeBytesField(Tag, tag);
}

static bool giveSummary(Call &call, const TextBuilder &value) {
  TextBuilder summary(call);
  summary.writeMessageField(Value, value);
  return summary.finish(call.output<StringHandle>(0).front());
}

/// Takes tags, and an f32 for each.
SLUICE_OP(summary_scalars) {
  std::span<const uint32_t> numbers = call.input<uint32_t>(1);
  TextBuilder summary(call);
  TextBuilder value(call);
  for (int64_t index = 0; index < std::ssize(numbers); ++index) {
    value.truncate(0);
    writeTag(value, call.text(0, index));
    value.writeFixed32Field(SimpleValue, numbers[index]);
    summary.writeMessageField(Value, value);
  }
  return summary.finish(call.output<StringHandle>(0).front());
}

/// Takes one tag, one serialized tensor and its serialized metadata.
SLUICE_OP(summary_tensor) {
  TextBuilder value(call);
  writeTag(value, call.text(0));
  value.writeBytesField(Tensor, call.text(1));
  value.writeBytesField(Metadata, call.text(2));
  return giveSummary(call, value);
}

/// Gives a value for each of the tags in input 0, whose field `kind` is filled by `write(index, message)`.
template <typename Write>
static bool giveFiles(Call &call, SummaryField kind, Write write) {
  TextBuilder summary(call);
  for (int64_t index = 0; index < countElements(call.getInput(0)); ++index) {
    TextBuilder content(call);
    write(index, content);
    TextBuilder value(call);
    writeTag(value, call.text(0, index));
    value.writeMessageField(kind, content);
    summary.writeMessageField(Value, value);
  }
  return summary.finish(call.output<StringHandle>(0).front());
}

/// Takes tags, a PNG file for each, and their height, width and channels.
SLUICE_OP(summary_images) {
  return giveFiles(call, Image, [&](int64_t index, TextBuilder &image) {
    image.writeVarintField(Height, call.integer(2));
    image.writeVarintField(Width, call.integer(3));
    image.writeVarintField(ColorSpace, call.integer(4));
    image.writeBytesField(Png, call.text(1, index));
  });
}

/// Takes tags, a WAV file for each, and their frames, channels and f32 rate.
SLUICE_OP(summary_sounds) {
  return giveFiles(call, Audio, [&](int64_t index, TextBuilder &audio) {
    audio.writeFixed32Field(SampleRate, call.input<uint32_t>(4).front());
    audio.writeVarintField(Channels, call.integer(3));
    if (call.integer(2) != 0)
      audio.writeVarintField(Frames, call.integer(2));
    audio.writeBytesField(Wav, call.text(1, index));
    audio.writeBytesField(ContentType, "audio/wav");
  });
}

/// The upper limits of a histogram's buckets. On each side of zero they grow by a tenth from 1e-12 to 1e20.
static constexpr auto kLimits = [] {
  constexpr size_t kEachSide = 775;
  std::array<double, 2 * kEachSide + 1> limits{};
  double limit = 1e-12;
  for (size_t index = 1; index <= kEachSide; ++index, limit *= 1.1) {
    limits[kEachSide + index] = index < kEachSide ? limit : DBL_MAX;
    limits[kEachSide - index] = -limits[kEachSide + index];
  }
  return limits;
}();
static_assert(kLimits.end()[-2] < 1e20 && kLimits.end()[-2] * 1.1 >= 1e20);

static void writeDouble(TextBuilder &message, double number) {
  message.writeFixed(std::bit_cast<uint64_t>(number), sizeof number);
}

static void writeDoubleField(TextBuilder &message, HistogramField field, double number) {
  constexpr uint64_t kFixed64 = 1;
  if (std::bit_cast<uint64_t>(number) == 0)
    return;
  message.writeVarint(field << 3 | kFixed64);
  writeDouble(message, number);
}

/// Takes one tag, and numbers as f64.
SLUICE_OP(summary_histogram) {
  std::span<const double> numbers = call.input<double>(1);
  std::array<double, kLimits.size()> counts{};
  double least = DBL_MAX;
  double greatest = -DBL_MAX;
  double sum = 0;
  double sumOfSquares = 0;
  for (double number : numbers) {
    if (!std::isfinite(number))
      return call.fail(SLUICE_INVALID_ARGUMENT, "the histogram %s has %s among its values",
                       quote(call.text(0)).text(), std::isnan(number) ? "a NaN" : "an infinity");
    ++counts[std::upper_bound(kLimits.begin(), kLimits.end() - 1, number) - kLimits.begin()];
    least = std::min(least, number);
    greatest = std::max(greatest, number);
    sum += number;
    sumOfSquares += number * number;
  }

  // A run of empty buckets becomes one.
  TextBuilder limits(call);
  TextBuilder buckets(call);
  for (size_t index = 0; index < counts.size(); ++index) {
    if (counts[index] == 0 && index + 1 < counts.size() && counts[index + 1] == 0)
      continue;
    writeDouble(limits, kLimits[index]);
    writeDouble(buckets, counts[index]);
  }
  TextBuilder histogram(call);
  writeDoubleField(histogram, Min, least);
  writeDoubleField(histogram, Max, greatest);
  writeDoubleField(histogram, Count, static_cast<double>(numbers.size()));
  writeDoubleField(histogram, Sum, sum);
  writeDoubleField(histogram, SumOfSquares, sumOfSquares);
  histogram.writeMessageField(BucketLimits, limits);
  histogram.writeMessageField(Buckets, buckets);
  TextBuilder value(call);
  writeTag(value, call.text(0));
  value.writeMessageField(Histogram, histogram);
  return giveSummary(call, value);
}

/// Adds the values of `summary` to `merged`, and their tags to `tags`. False if it has failed the call.
static bool merge(Call &call, std::string_view summary, TextBuilder &merged, Vector<std::string_view> &tags) {
  WireReader values(summary);
  bool isWellFormed = true;
  for (WireReader::Field value; isWellFormed && values.readField(value);) {
    if (value.number != Value || !value.bytes.data())
      continue;
    merged.writeBytesField(Value, value.bytes);
    WireReader fields(value.bytes);
    for (WireReader::Field field; fields.readField(field);)
      if (field.number == Tag && !field.bytes.empty() && !tags.push(field.bytes))
        return call.check(SLUICE_RESOURCE_EXHAUSTED);
    isWellFormed = !fields.hasFailed();
  }
  return (isWellFormed && !values.hasFailed()) ||
         call.fail(SLUICE_INVALID_ARGUMENT, "%s is not a serialized summary", quote(summary).text());
}

/// Takes any number of tensors of summaries.
SLUICE_OP(summary_merge) {
  TextBuilder merged(call);
  Vector<std::string_view> tags(call.context.instance.allocator);
  for (int64_t input = 0; input < call.getInputCount(); ++input)
    for (int64_t index = 0, count = countElements(call.getInput(input)); index < count; ++index)
      if (!merge(call, call.text(input, index), merged, tags))
        return false;
  std::ranges::sort(tags);
  if (std::string_view *repeated = std::ranges::adjacent_find(tags); repeated != tags.end())
    return call.fail(SLUICE_INVALID_ARGUMENT, "two summaries have the tag %s", quote(*repeated).text());
  return merged.finish(call.output<StringHandle>(0).front());
}

/// Gives the seconds since 1970 as one f64.
SLUICE_OP(timestamp) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  call.output<double>(0).front() = static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
  return true;
}
