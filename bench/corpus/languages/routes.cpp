// Shortest routes on a map that is read from text, with the standard library's containers, and exceptions for bad lines.
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <queue>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace {

struct Road {
  virtual ~Road() = default;
  virtual uint32_t cost(uint32_t hour) const = 0;
  size_t to = 0;
  uint32_t length = 0;
};

struct Lane : Road {
  uint32_t cost(uint32_t) const override { return 3 * length; }
};

struct Highway : Road {
  uint32_t cost(uint32_t hour) const override { return hour % 12 < 3 ? 4 * length : length; }
};

class Map {
  std::unordered_map<std::string, size_t> places;
  std::vector<std::vector<std::unique_ptr<Road>>> roads;

  size_t place(std::string_view name) {
    auto [found, is_new] = places.try_emplace(std::string(name), roads.size());
    if (is_new) roads.emplace_back();
    return found->second;
  }

public:
  void read(std::string_view line) {
    std::vector<std::string_view> words;
    for (size_t end; !line.empty(); line.remove_prefix(std::min(end + 1, line.size()))) {
      end = std::min(line.find(' '), line.size());
      words.push_back(line.substr(0, end));
    }
    if (words.size() != 3) throw std::invalid_argument("a road has two ends and a length");
    uint32_t length = 0;
    for (char digit : words[2]) length = 10 * length + static_cast<uint32_t>(digit - '0');
    std::unique_ptr<Road> road = length > 70 ? std::unique_ptr<Road>(new Highway) : std::make_unique<Lane>();
    road->to = place(words[1]), road->length = length;
    size_t from = place(words[0]);
    roads[from].push_back(std::move(road));
  }

  std::vector<uint32_t> distances(size_t start, uint32_t hour) const {
    using Entry = std::pair<uint32_t, size_t>;
    std::vector<uint32_t> best(roads.size(), UINT32_MAX);
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> open;
    for (open.emplace(best[start] = 0, start); !open.empty();) {
      auto [distance, at] = open.top();
      open.pop();
      if (distance > best[at]) continue;
      for (const auto &road : roads[at]) {
        uint32_t further = distance + road->cost(hour);
        if (further < best[road->to]) open.emplace(best[road->to] = further, road->to);
      }
    }
    return best;
  }
};

} // namespace

int main() {
  uint64_t state = 1, checksum = 0;
  auto random = [&](uint64_t below) { return (state = state * 6364136223846793005 + 1) >> 33 & (below - 1); };
  Map map;
  for (int count = 0; count < 60000; count++) {
    std::string line = "town" + std::to_string(random(8192));
    line += " town" + std::to_string(random(8192));
    if (random(512) > 0) line += " " + std::to_string(1 + random(128));
    try {
      map.read(line);
    } catch (const std::logic_error &) {
      checksum++;
    }
  }
  std::map<uint32_t, uint32_t> histogram;
  for (uint32_t hour = 0; hour < 48; hour++) {
    auto best = map.distances(hour * 100, hour);
    for (uint32_t distance : best) histogram[distance / 4]++;
    std::sort(best.begin(), best.end());
    checksum = checksum * 31 + best[best.size() / 2];
  }
  for (auto [bucket, count] : histogram) checksum = checksum * 31 + bucket * count;
  std::printf("routes %llx\n", static_cast<unsigned long long>(checksum));
}
