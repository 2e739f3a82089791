// Namespaces, classes and references.
volatile int ticks;
#define TICK ticks = ticks + 1

namespace shapes {
int made = 0;

struct Point {
    int x, y;
};

namespace solid {
class Box : public Point {
    long depth;

  public:
    enum Side { TOP, BOTTOM } side;
    static int largest;
    Box(int x, int y, long depth) : Point{x, y}, depth(depth), side(BOTTOM) { made++; }
    long volume(int scale) const {
        long base = x * y;
        TICK; // gdb: print *this; print depth; print made
        return base * depth * scale;
    }
};
int Box::largest = 4;
} // namespace solid

template <typename T> void exchange(T &a, T &b) {
    T kept = a;
    a = b; // gdb: print a; print b
    b = kept;
    TICK;
}
} // namespace shapes

int main() {
    shapes::solid::Box box(2, 3, 7);
    char16_t unit = u'x';
    shapes::exchange(box.x, box.y);
    TICK; // gdb: print box; print shapes::solid::Box::largest; print box.volume(2); whatis box
    long volume = box.volume(shapes::solid::Box::largest);
    TICK;
    return volume + unit == 0;
}
