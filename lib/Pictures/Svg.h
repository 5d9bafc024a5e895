// A picture made of captions and of coloured boxes with labels, from the top down.

#ifndef CK_LIB_PICTURES_SVG_H
#define CK_LIB_PICTURES_SVG_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Twine.h"

#include <string>

namespace ck {

/// More would make a file that viewers choke on.
inline constexpr int64_t mostBoxes = 1 << 16;

class Svg {
public:
  struct Area {
    double x, y, width, height;
  };
  /// Neighbouring hues are far apart on the colour wheel.
  struct Colour {
    int64_t hue;
    bool isDark = false;
  };

  /// A line of text below all that is there. Areas then count from below it.
  void caption(const llvm::Twine &text);
  /// Lines that do not fit are left to the tooltip.
  void box(Area area, Colour colour, llvm::ArrayRef<std::string> lines, const llvm::Twine &tooltip);
  void outline(Area area);
  void label(Area area, const llvm::Twine &text);

  std::string str() const;

private:
  /// Moves `area` to its place in the picture, which grows to hold it.
  Area place(Area area);

  std::string body;
  double top = 0, right = 0, bottom = 0;
};

} // namespace ck

#endif // CK_LIB_PICTURES_SVG_H
