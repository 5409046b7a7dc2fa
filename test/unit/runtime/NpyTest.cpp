#include "runtime/formats/arrays/Npy.h"

#include "runtime/formats/arrays/Elements.h"
#include "runtime/formats/arrays/Inputs.h"

#include <gtest/gtest.h>

using namespace sluice::runtime;
using namespace std::string_literals;

static std::string makeFile(const std::string &header, const std::string &data) {
  return "\x93NUMPY\1\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(Npy, ReadsBigEndianFortranOrder) {
  Result<Array> array = parseNpy(
      makeFile("{'descr': '>i2', 'fortran_order': True, 'shape': (2L, 3L), }", "\0\1\0\4\0\2\0\5\0\3\0\6"s));
  ASSERT_TRUE(array);
  EXPECT_EQ(array->dtype, SLUICE_INT16);
  EXPECT_EQ(array->shape, (std::vector<int64_t>{2, 3}));
  EXPECT_EQ(array->bytes, (std::vector<char>{1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0}));
}

TEST(Npy, RefusesEveryTruncation) {
  std::string file = makeFile("{'descr': '|u1', 'fortran_order': False, 'shape': (3,), }", "abc");
  ASSERT_TRUE(parseNpy(file));
  for (size_t length = 0; length < file.size(); ++length)
    EXPECT_FALSE(parseNpy(file.substr(0, length))) << length;
}

TEST(Npy, RefusesAbsurdHeaders) {
  EXPECT_FALSE(parseNpy(makeFile("{'descr': '<f4', 'shape': (4611686018427387904, 4)}", "")));
  EXPECT_FALSE(parseNpy(makeFile("{'descr': '<f4', 'shape': (-1,)}", "")));
  EXPECT_FALSE(parseNpy(makeFile("{'descr': '<f4', 'shape': (1,", "abcd")));
  EXPECT_FALSE(parseNpy(makeFile("{'descr': '|O', 'shape': ()}", "12345678")));
}

TEST(Npy, WritesBFloat16AsFloat32) {
  std::string path = testing::TempDir() + "sluice" + std::to_string(getpid()) + ".npy";
  Array halves = {SLUICE_BFLOAT16, {1, 2}, {'\x80', '\x3f', '\x20', '\xc0'}};
  ASSERT_FALSE(writeNpy(path, halves.asTensor()));
  Result<Array> floats = readArrayFile(path, "");
  std::remove(path.c_str());
  ASSERT_TRUE(floats);
  EXPECT_EQ(floats->dtype, SLUICE_FLOAT32);
  EXPECT_EQ(floats->shape, halves.shape);
  EXPECT_EQ(convertDefaultType(*floats, SLUICE_BFLOAT16)->bytes, halves.bytes);
}
