// WAV files of 16-bit samples.
#include "runtime/ops/text/Text.h"

#include <cinttypes>
#include <cmath>

using namespace sluice::runtime;

static constexpr int64_t kSampleBytes = 2;
static constexpr float kFullScale = 1 << 15;
static constexpr uint64_t kPcm = 1;

namespace {
struct Recording {
  int64_t channels = 0;
  int64_t rate = 0;
  std::string_view samples;
};
} // namespace

/// Gives what is wrong with the chunk, or null.
static const char *readFormat(std::string_view chunk, Recording &recording) {
  WireReader reader(chunk);
  uint64_t encoding = reader.readFixed(2);
  recording.channels = static_cast<int64_t>(reader.readFixed(2));
  recording.rate = static_cast<int64_t>(reader.readFixed(4));
  auto bytesPerSecond = static_cast<int64_t>(reader.readFixed(4));
  auto frameBytes = static_cast<int64_t>(reader.readFixed(2));
  if (encoding != kPcm || reader.readFixed(2) != 8 * kSampleBytes)
    return "its samples are not 16-bit PCM";
  bool agrees =
      frameBytes == recording.channels * kSampleBytes && bytesPerSecond == frameBytes * recording.rate;
  return agrees && recording.channels > 0 ? nullptr : "the sizes in its header disagree";
}

/// Gives what is wrong with the file, or null.
static const char *readFile(std::string_view file, Recording &recording) {
  if (!file.starts_with("RIFF") || slice(file, 8, 4) != "WAVE")
    return "it does not start as one does";
  for (WireReader reader(slice(file, 12)); !reader.isAtEnd();) {
    std::string_view name = reader.readBytes(4);
    std::string_view chunk = reader.readBytes(reader.readFixed(4));
    if (reader.hasFailed())
      return "it is cut short";
    if (const char *problem = name == "fmt " ? readFormat(chunk, recording) : nullptr)
      return problem;
    if (name == "data" && recording.samples.data())
      return "it has two chunks of data";
    if (name == "data")
      recording.samples = chunk;
    // A chunk of an odd size should be followed by a zero, but not all writers add one.
    if (chunk.size() % 2 == 1 && reader.getRest().starts_with('\0'))
      reader.readBytes(1);
  }
  return recording.channels > 0 && recording.samples.data() ? nullptr : "it lacks its format or its data";
}

/// Takes one file, and the numbers of frames and channels that are wanted, or -1 for those of the file. Gives
/// the frames as f32, and the rate as i32. Silence fills up the frames, and the last channel the channels.
SLUICE_OP(decode_wav) {
  Recording recording;
  if (const char *problem = readFile(call.text(0), recording))
    return call.fail(SLUICE_INVALID_ARGUMENT, "cannot read the WAV file: %s", problem);
  int64_t frames = std::ssize(recording.samples) / (recording.channels * kSampleBytes);
  int64_t shape[] = {call.integer(1) < 0 ? frames : call.integer(1),
                     call.integer(2) < 0 ? recording.channels : call.integer(2)};
  auto *audio = static_cast<float *>(call.allocate(0, shape));
  auto *rate = static_cast<int32_t *>(audio ? call.allocate(1, {}) : nullptr);
  if (!rate)
    return false;
  *rate = static_cast<int32_t>(recording.rate);
  for (int64_t frame = 0; frame < shape[0]; ++frame) {
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      int16_t sample = 0;
      int64_t position = frame * recording.channels + std::min(channel, recording.channels - 1);
      if (frame < frames)
        std::memcpy(&sample, recording.samples.data() + position * kSampleBytes, kSampleBytes);
      *audio++ = static_cast<float>(sample) / kFullScale;
    }
  }
  return true;
}

/// Takes a batch of recordings as f32, and the rate. Gives a file for each.
SLUICE_OP(encode_wav) {
  constexpr int64_t kFormatBytes = 16;
  constexpr int64_t kHeaderBytes = 44;
  int64_t channels = call.getInput(0).shape[2];
  int64_t samples = call.getInput(0).shape[1] * channels;
  int64_t rate = call.integer(1);
  int64_t dataBytes = samples * kSampleBytes;
  if (rate <= 0 || channels == 0 || channels > UINT16_MAX || kHeaderBytes + dataBytes > UINT32_MAX)
    return call.fail(SLUICE_INVALID_ARGUMENT,
                     "a WAV file cannot hold %" PRId64 " samples in %" PRId64
                     " channels at the rate %" PRId64,
                     samples, channels, rate);
  return buildStrings(call, [&](int64_t index, TextBuilder &file) {
    file.writeBytes("RIFF");
    file.writeFixed(kHeaderBytes - 8 + dataBytes, 4);
    file.writeBytes("WAVEfmt ");
    file.writeFixed(kFormatBytes, 4);
    file.writeFixed(kPcm, 2);
    file.writeFixed(channels, 2);
    file.writeFixed(rate, 4);
    file.writeFixed(rate * channels * kSampleBytes, 4);
    file.writeFixed(channels * kSampleBytes, 2);
    file.writeFixed(8 * kSampleBytes, 2);
    file.writeBytes("data");
    file.writeFixed(dataBytes, 4);
    for (float sample : call.input<float>(0).subspan(index * samples, samples)) {
      float level =
          std::isnan(sample) ? 0 : std::clamp(std::round(sample * kFullScale), -kFullScale, kFullScale - 1);
      file.writeFixed(static_cast<int16_t>(level), kSampleBytes);
    }
    return true;
  });
}
