#include "common/contact_sheet.hpp"

#include <png.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "common/files.hpp"

namespace examples {
namespace {

using colour = std::array<std::uint8_t, 3>;

constexpr std::size_t columns = 10;
constexpr std::size_t margin = 6;
constexpr std::size_t image_zoom = 3;
constexpr std::size_t text_zoom = 2;
constexpr std::size_t glyph_width = 3;
constexpr std::size_t glyph_height = 5;
constexpr std::size_t glyph_advance = (glyph_width + 1) * text_zoom;

// A to Z. Each octal digit is a row of three dots, top row first.
constexpr std::array<unsigned, 26> glyphs = {
    025755, 065656, 034443, 065556, 074647, 074644, 034553, 055755, 072227, 011152, 055655, 044447, 057755,
    065555, 025552, 065644, 025563, 065655, 034216, 072222, 055557, 055552, 055775, 055255, 055222, 071247};

struct canvas {
  std::size_t width;
  std::size_t height;
  std::vector<colour> pixels = std::vector<colour>(width * height, colour{32, 32, 32});

  void draw_square(std::size_t left, std::size_t top, std::size_t side, colour ink) {
    for (std::size_t y = top; y < top + side; ++y) std::fill_n(&pixels[y * width + left], side, ink);
  }

  void draw_letter(std::size_t left, std::size_t top, char letter, colour ink) {
    const auto position = static_cast<std::size_t>(std::toupper(static_cast<unsigned char>(letter)) - 'A');
    if (position >= glyphs.size()) return;
    constexpr std::size_t dots = glyph_width * glyph_height;
    for (std::size_t dot = 0; dot < dots; ++dot) {
      if ((glyphs[position] >> (dots - 1 - dot) & 1) == 0) continue;
      draw_square(left + dot % glyph_width * text_zoom, top + dot / glyph_width * text_zoom, text_zoom, ink);
    }
  }
};

}  // namespace

void write_contact_sheet(const std::filesystem::path& path, const std::vector<captioned_image>& images,
                         std::size_t side) {
  const std::size_t zoomed_side = side * image_zoom;
  const std::size_t cell_width = zoomed_side + margin;
  const std::size_t cell_height = cell_width + glyph_height * text_zoom + margin;
  const std::size_t rows = (images.size() + columns - 1) / columns;
  canvas sheet{margin + columns * cell_width, margin + rows * cell_height};

  for (std::size_t number = 0; number < images.size(); ++number) {
    const captioned_image& image = images[number];
    const std::size_t left = margin + number % columns * cell_width;
    const std::size_t top = margin + number / columns * cell_height;
    for (std::size_t pixel = 0; pixel < side * side; ++pixel) {
      const std::uint8_t grey = image.pixels[pixel];
      sheet.draw_square(left + pixel % side * image_zoom, top + pixel / side * image_zoom, image_zoom,
                        {grey, grey, grey});
    }
    const colour ink = image.correct ? colour{110, 220, 120} : colour{255, 90, 80};
    for (std::size_t place = 0; place < std::min(image.caption.size(), zoomed_side / glyph_advance);
         ++place) {
      sheet.draw_letter(left + place * glyph_advance, top + zoomed_side + margin / 2, image.caption[place],
                        ink);
    }
  }

  png_image header{};
  header.version = PNG_IMAGE_VERSION;
  header.width = static_cast<png_uint_32>(sheet.width);
  header.height = static_cast<png_uint_32>(sheet.height);
  header.format = PNG_FORMAT_RGB;
  png_alloc_size_t bytes = PNG_IMAGE_PNG_SIZE_MAX(header);
  std::string encoded(bytes, '\0');
  if (png_image_write_to_memory(&header, encoded.data(), &bytes, 0, sheet.pixels.data(), 0, nullptr) == 0) {
    throw file_error(path, std::string("cannot be encoded: ") + header.message);
  }
  encoded.resize(bytes);
  write_file(path, encoded);
}

}  // namespace examples
