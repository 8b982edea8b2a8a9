#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace posegrad::data {

/// Loads numbered items on demand, from any thread, and keeps the first `capacity` that were asked for.
/// Training reads at random, so no rule of eviction would do better.
template <class Item>
class Cache {
 public:
  Cache(size_t count, size_t capacity, std::function<Item(size_t)> load)
      : items_(count), room_(capacity), load_(std::move(load)) {}

  size_t size() const { return items_.size(); }

  std::shared_ptr<const Item> operator[](size_t index) const {
    std::unique_lock lock(mutex_);
    if (items_.at(index)) return items_[index];
    lock.unlock();
    auto item = std::make_shared<const Item>(load_(index));
    lock.lock();
    if (room_ > 0 && !items_[index]) {
      --room_;
      items_[index] = item;
    }
    return item;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const Item>> items_;
  mutable size_t room_;
  std::function<Item(size_t)> load_;
};

}  // namespace posegrad::data
