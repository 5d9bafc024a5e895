#include "Svg.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace ck;
using namespace llvm;

/// Of the 10-pixel monospace font.
static constexpr double characterWidth = 6.1, lineHeight = 11;
static constexpr double margin = 8;

static std::string escaped(const Twine &text) {
  std::string plain = json::fixUTF8(text.str()), result;
  std::ranges::replace_if(plain, [](unsigned char c) { return c < ' '; }, ' ');
  raw_string_ostream stream(result);
  printHTMLEscaped(plain, stream);
  return result;
}

static std::string rectangle(Svg::Area area) {
  return formatv(R"(<rect x="{0:f1}" y="{1:f1}" width="{2:f1}" height="{3:f1}")", area.x, area.y,
                 area.width, area.height);
}

/// As RGB, since not every viewer knows HSL.
static uint32_t rgbOf(Svg::Colour colour) {
  constexpr double goldenAngle = 2.39996, third = 2.09440;
  uint32_t rgb = 0;
  for (int channel = 0; channel < 3; ++channel)
    rgb = rgb << 8 | std::lround((colour.isDark ? 182 : 212) +
                                 42 * std::cos(goldenAngle * colour.hue + third * (channel + 1)));
  return rgb;
}

Svg::Area Svg::place(Area area) {
  area.x += margin;
  area.y += top;
  right = std::max(right, area.x + area.width);
  bottom = std::max(bottom, area.y + area.height);
  return area;
}

void Svg::caption(const Twine &text) {
  top = bottom + margin;
  Area area = place({0, 0, 1.2 * characterWidth * text.str().size(), 1.5 * lineHeight});
  body += formatv(R"(<text x="{0:f1}" y="{1:f1}" font-size="12" text-anchor="start">{2}</text>)"
                  "\n",
                  area.x, area.y + lineHeight, escaped(text));
  top = bottom;
}

void Svg::label(Area area, const Twine &text) {
  area = place(area);
  body += formatv(R"(<text x="{0:f1}" y="{1:f1}">{2}</text>)", area.x + area.width / 2,
                  area.y + area.height / 2 + 3.5, escaped(text));
}

void Svg::box(Area area, Colour colour, ArrayRef<std::string> lines, const Twine &tooltip) {
  body += formatv(R"(<g><title>{0}</title>{1} fill="#{2:x-6}" stroke="white"/>)", escaped(tooltip),
                  rectangle(place(area)), rgbOf(colour));
  double y = area.y + (area.height - lineHeight * lines.size()) / 2;
  for (auto [index, line] : enumerate(lines))
    if (characterWidth * line.size() <= area.width)
      label({area.x, y + lineHeight * index, area.width, lineHeight}, line);
  body += "</g>\n";
}

void Svg::outline(Area area) {
  body += rectangle(place(area)) + " fill=\"none\" stroke=\"black\"/>\n";
}

std::string Svg::str() const {
  return formatv(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0:f0}" height="{1:f0}" )"
                 R"(viewBox="0 0 {0:f0} {1:f0}" font-family="monospace" font-size="10" )"
                 R"(text-anchor="middle"><rect width="100%" height="100%" fill="white"/>)"
                 "\n{2}</svg>\n",
                 right + margin, bottom + margin, body);
}
