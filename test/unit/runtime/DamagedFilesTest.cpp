// The ops that decode must take any bytes. These tests tell most under the sanitizers.
#include "test/fuzz/OpCaller.h"

#include <gtest/gtest.h>
#include <numeric>

using namespace sluice::runtime;
using namespace std::literals;

namespace {

using Sizes = std::vector<int64_t>;

class DamagedFiles : public testing::Test {
protected:
  /// Cuts the file at each byte, and changes each byte in a few ways.
  static void damage(const std::string &file, void (*decode)(OpCaller &, std::string_view)) {
    auto check = [&](std::string_view bytes) {
      sluice_status status = callOps([&](OpCaller &caller) { decode(caller, bytes); });
      EXPECT_TRUE(status == SLUICE_OK || status == SLUICE_INVALID_ARGUMENT) << getLastError();
      return status;
    };
    ASSERT_EQ(check(file), SLUICE_OK) << getLastError();
    int refused = 0;
    for (size_t position = 0; position < file.size(); ++position) {
      refused += check(file.substr(0, position)) == SLUICE_OK ? 0 : 1;
      for (int flipped : {0x01, 0x04, 0x80, 0xff}) {
        std::string changed = file;
        changed[position] ^= flipped;
        check(changed);
      }
    }
    EXPECT_GT(refused, 0);
  }

  /// `encode` takes an image of 9 by 10 pixels with these sizes, and calls an op that gives a file.
  static std::string encodeImage(const Sizes &shape, void (*encode)(OpCaller &, sluice_view)) {
    std::string file;
    callOps([&](OpCaller &caller) {
      sluice_view pixels = caller.blank(SLUICE_UINT8, shape);
      std::iota(static_cast<uint8_t *>(pixels.data), static_cast<uint8_t *>(pixels.data) + 9 * 10 * 3, 0);
      encode(caller, pixels);
      file = caller.getText();
    });
    return file;
  }
};

void decodeImage(OpCaller &c, std::string_view file) {
  sluice_view no = c.integer(0);
  sluice_view yes = c.integer(1);
  c.call("image_decode",
         {c.text(file), c.text("JPEG PNG GIF BMP"), c.text("first"), no, yes, yes, yes, no, no,
          c.blank(SLUICE_FLOAT32), c.blank(SLUICE_INT64, {0})},
         {c.blank(SLUICE_UINT8, {-1, -1, -1})});
}

} // namespace

TEST_F(DamagedFiles, Jpeg) {
  auto encode = [](OpCaller &c, sluice_view pixels) {
    sluice_view yes = c.integer(1);
    c.call("jpeg_encode", {pixels, c.integer(90), c.integer(0), yes, yes, yes, yes, yes, c.text("")},
           {c.blank(SLUICE_STRING)});
  };
  damage(encodeImage({9, 10, 3}, encode), decodeImage);
}

TEST_F(DamagedFiles, Png) {
  auto encode = [](OpCaller &c, sluice_view pixels) {
    c.call("png_encode", {pixels, c.integer(9)}, {c.blank(SLUICE_STRING)});
  };
  damage(encodeImage({1, 9, 10, 3}, encode), decodeImage);
}

TEST_F(DamagedFiles, Gif) {
  std::string frame = ",\0\0\0\0\1\0\1\0\0\2\2\x44\1\0"s;
  damage("GIF89a\1\0\1\0\x80\0\0abcdef"s + frame + frame + ";", decodeImage);
}

TEST_F(DamagedFiles, Bmp) {
  damage("BM\0\0\0\0\0\0\0\0\x20\0\0\0\x28\0\0\0\1\0\0\0\2\0\0\0\1\0\x18\0\0\0bgr bgr "s, decodeImage);
}

TEST_F(DamagedFiles, Wav) {
  damage("RIFF\0\0\0\0WAVEfmt \x10\0\0\0\1\0\2\0\1\0\0\0\4\0\0\0\4\0\x10\0data\x08\0\0\0llrrllrr"s,
         [](OpCaller &c, std::string_view file) {
           c.call("decode_wav", {c.text(file), c.integer(-1), c.integer(3)},
                  {c.blank(SLUICE_FLOAT32, {-1, 3}), c.blank(SLUICE_INT32)});
         });
}

TEST_F(DamagedFiles, Example) {
  damage("\x0a\x13\x0a\x11\x0a\1k\x12\x0c\x12\x0a\x0a\x08wxyzwxyz"s, [](OpCaller &c, std::string_view file) {
    if (c.call("example_find", {c.text(file), c.text("k"), c.integer(1)},
               {c.blank(SLUICE_STRING, {1, 1}), c.blank(SLUICE_BOOL, {1, 1})}))
      c.call("example_ragged", {c.text(c.getText()), c.text("k")},
             {c.blank(SLUICE_FLOAT32, {-1}), c.blank(SLUICE_INT64, {-1})});
  });
}

TEST_F(DamagedFiles, Tensor) {
  damage("\x08\x09\x12\x08\x12\2\x08\2\x12\2\x08\3\x52\3\1\x81\1"s, [](OpCaller &c, std::string_view file) {
    c.call("parse_tensor", {c.text(file), c.integer(1)}, {c.blank(SLUICE_INT64, {-1})});
  });
}

TEST_F(DamagedFiles, Csv) {
  damage(R"("a""b,",1.5,c)", [](OpCaller &c, std::string_view file) {
    sluice_view word = c.blank(SLUICE_STRING);
    c.call("decode_csv",
           {c.text(file), c.text(","), c.integer(1), c.text(""), c.blank(SLUICE_INT64, {0}), word,
            c.blank(SLUICE_FLOAT32), word},
           {c.blank(SLUICE_STRING, {1}), c.blank(SLUICE_FLOAT32, {1}), c.blank(SLUICE_STRING, {1})});
  });
}
