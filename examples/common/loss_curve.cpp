#include "common/loss_curve.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ostream>
#include <sstream>

#include "common/files.hpp"

namespace examples {
namespace {

constexpr double plot_left = 60;
constexpr double plot_top = 40;
constexpr double plot_width = 620;
constexpr double plot_height = 280;
constexpr std::size_t points_of_mean = 100;

double x_at(double share) { return plot_left + share * plot_width; }
double y_at(double share) { return plot_top + (1 - share) * plot_height; }

// 1, 2 or 5 times a power of ten, such that at most six of them span `range`.
double tick_spacing(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 6)));
  for (const double factor : {1, 2, 5}) {
    if (6 * factor * power >= range) return factor * power;
  }
  return 10 * power;
}

void draw_text(std::ostream& svg, double x, double y, const char* anchor, const auto& text) {
  svg << "<text x='" << x << "' y='" << y << "' text-anchor='" << anchor << "'>" << text << "</text>\n";
}

void draw_axes(std::ostream& svg, double highest, double epochs) {
  const double loss_spacing = tick_spacing(highest);
  for (int tick = 0; tick * loss_spacing <= highest; ++tick) {
    const double y = y_at(tick * loss_spacing / highest);
    svg << "<path d='M" << plot_left << ' ' << y << 'h' << plot_width << "' stroke='#ddd'/>\n";
    draw_text(svg, plot_left - 8, y + 4, "end", tick * loss_spacing);
  }
  const double epoch_spacing = std::max(1.0, tick_spacing(epochs));
  for (int tick = 0; tick * epoch_spacing <= epochs; ++tick)
    draw_text(svg, x_at(tick * epoch_spacing / epochs), y_at(0) + 18, "middle", tick * epoch_spacing);
  draw_text(svg, x_at(0.5), y_at(0) + 38, "middle", "epochs");
  draw_text(svg, plot_left, plot_top - 16, "start", "Training loss of each step, and its mean");
}

// A point for the mean of each `group` steps.
void draw_line(std::ostream& svg, std::span<const double> losses, std::size_t group, double highest,
               const char* style) {
  svg << "<polyline fill='none' " << style << " points='";
  for (std::size_t first = 0; first < losses.size(); first += group) {
    const auto part = losses.subspan(first, std::min(group, losses.size() - first));
    const auto count = static_cast<double>(part.size());
    svg << x_at((static_cast<double>(first) + count / 2) / static_cast<double>(losses.size())) << ','
        << y_at(std::accumulate(part.begin(), part.end(), 0.0) / count / highest) << ' ';
  }
  svg << "'/>\n";
}

}  // namespace

void write_loss_curve(const std::filesystem::path& path, std::span<const double> losses, std::size_t epochs) {
  const double highest = std::max(1.0, std::ranges::max(losses));
  std::ostringstream svg;
  svg.precision(4);
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='700' height='370' font-family='sans-serif' "
         "font-size='13'>\n<rect width='100%' height='100%' fill='white'/>\n";
  draw_axes(svg, highest, static_cast<double>(epochs));
  draw_line(svg, losses, 1, highest, "stroke='#b5d0ea'");
  draw_line(svg, losses, (losses.size() + points_of_mean - 1) / points_of_mean, highest,
            "stroke='#1a5a96' stroke-width='2'");
  svg << "</svg>\n";
  write_file(path, svg.str());
}

}  // namespace examples
