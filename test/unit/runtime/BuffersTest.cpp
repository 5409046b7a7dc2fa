#include "runtime/core/Buffers.h"
#include "runtime/core/Strings.h"

#include <gtest/gtest.h>

using namespace sluice::runtime;

TEST(BufferPool, ReusesABufferOnceItsLastReferenceIsGone) {
  Allocator allocator;
  BufferPool pool(allocator);
  void *first = pool.allocate(1000);
  retainBuffer(first);
  pool.release(first);
  void *second = pool.allocate(1000);
  EXPECT_NE(second, first);
  pool.release(second);
  pool.release(first);
  void *third = pool.allocate(900);
  EXPECT_EQ(third, first);
  pool.release(third);
}

TEST(BufferPool, ABufferHasRoomUpToAPowerOfTwoUnlessItIsGuarded) {
  for (bool guards : {false, true}) {
    Allocator allocator({}, guards);
    BufferPool pool(allocator);
    void *buffer = pool.allocate(1000);
    EXPECT_EQ(pool.hasRoom(buffer, 1024), !guards);
    EXPECT_FALSE(pool.hasRoom(buffer, 1025));
    pool.release(buffer);
  }
}

TEST(BufferPool, AFinalizerDropsWhatABufferHolds) {
  Allocator allocator;
  BufferPool pool(allocator);
  void *item = pool.allocate(8);
  void *holder =
      pool.allocate(8, [](void *buffer, BufferPool &from) { from.release(*static_cast<void **>(buffer)); });
  *static_cast<void **>(holder) = item;
  retainBuffer(item);
  pool.release(holder);
  EXPECT_EQ(countReferences(item), 1);
  pool.release(item);
}

TEST(Strings, PackedOnesOutliveTheirSource) {
  Allocator allocator;
  BufferPool pool(allocator);
  std::vector<std::string> texts = {"", std::string("a\0b", 3), "longer than one word"};
  auto *handles = static_cast<StringHandle *>(
      packStrings(pool, 3, [copies = texts](int64_t index) { return std::string_view(copies[index]); }));
  for (size_t index = 0; index < texts.size(); ++index)
    EXPECT_EQ(getString({}, handles[index]), texts[index]);
  pool.release(handles);
}

TEST(Arena, GivesTheSameMemoryAfterItIsCleared) {
  Allocator allocator;
  Arena arena(allocator);
  char *small = arena.allocate(3);
  char *large = arena.allocate(1 << 20);
  arena.clear();
  EXPECT_EQ(arena.allocate(3), small);
  EXPECT_EQ(arena.allocate(1 << 20), large);
}

TEST(Arena, KnowsWhatItHasMadeSinceAMark) {
  Allocator allocator;
  Arena arena(allocator);
  char *before = arena.allocate(8);
  Arena::Mark mark = arena.getMark();
  char *near = arena.allocate(8);
  char *far = arena.allocate(1 << 20);
  EXPECT_FALSE(arena.hasMadeSince(mark, before));
  EXPECT_TRUE(arena.hasMadeSince(mark, near));
  EXPECT_TRUE(arena.hasMadeSince(mark, far));
  arena.rewind(mark);
  EXPECT_FALSE(arena.hasMadeSince(mark, far));
  EXPECT_EQ(arena.allocate(8), near);
}
