// GIF files, by giflib. As in TensorFlow, each frame is drawn over the one before, whatever its disposal.
#include "runtime/formats/images/Image.h"

#include "runtime/base/Slice.h"
#include <algorithm>
#include <gif_lib.h>

namespace sluice::runtime {

static int readBytes(GifFileType *gif, GifByteType *target, int count) {
  auto &rest = *static_cast<std::string_view *>(gif->UserData);
  std::string_view taken = slice(rest, 0, count);
  rest.remove_prefix(taken.size());
  std::ranges::copy(taken, target);
  return static_cast<int>(taken.size());
}

static bool drawFrame(GifFileType &gif, int frame, Image &image) {
  const GifImageDesc &area = gif.SavedImages[frame].ImageDesc;
  const GifByteType *indices = gif.SavedImages[frame].RasterBits;
  const ColorMapObject *palette = area.ColorMap ? area.ColorMap : gif.SColorMap;
  if (!palette || !indices)
    return image.fail("GIF", "a frame has no colours");
  GraphicsControlBlock control{.TransparentColor = NO_TRANSPARENT_COLOR};
  DGifSavedExtensionToGCB(&gif, frame, &control);
  int64_t top = frame * image.height;
  if (frame > 0)
    std::copy(image.getRow(top - image.height), image.getRow(top), image.getRow(top));
  for (int64_t row = 0; row < std::min<int64_t>(area.Height, image.height - area.Top); ++row) {
    for (int64_t column = 0; column < std::min<int64_t>(area.Width, image.width - area.Left); ++column) {
      int index = indices[row * area.Width + column];
      if (index == control.TransparentColor)
        continue;
      if (index >= palette->ColorCount)
        return image.fail("GIF", "a pixel has a colour that the palette lacks");
      std::memcpy(image.getRow(top + area.Top + row) + 3 * (area.Left + column), &palette->Colors[index], 3);
    }
  }
  return true;
}

static bool drawFrames(GifFileType &gif, Image &image) {
  image.frames = gif.ImageCount;
  image.channels = 3;
  for (const SavedImage &frame : std::span(gif.SavedImages, gif.ImageCount)) {
    image.height = std::max<int64_t>(image.height, frame.ImageDesc.Height);
    image.width = std::max<int64_t>(image.width, frame.ImageDesc.Width);
  }
  bool succeeded = image.allocate();
  for (int frame = 0; frame < gif.ImageCount && succeeded; ++frame)
    succeeded = drawFrame(gif, frame, image);
  return succeeded;
}

bool decodeGif(std::string_view file, Image &image) {
  if (image.channels != 0 && image.channels != 3)
    return image.fail("GIF", "it can only give three channels");
  int error = 0;
  auto failWith = [&](int code) {
    return image.fail("GIF", GifErrorString(code) ? GifErrorString(code) : "it is malformed");
  };
  GifFileType *gif = DGifOpen(&file, readBytes, &error);
  if (!gif)
    return failWith(error);
  bool succeeded = DGifSlurp(gif) == GIF_OK ? drawFrames(*gif, image) : failWith(gif->Error);
  DGifCloseFile(gif, &error);
  return succeeded;
}

} // namespace sluice::runtime
