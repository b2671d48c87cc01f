// The descriptors of the stand-in for libcudnn.
#pragma once

#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "library.h"

namespace standin {

// Holds copies of the descriptors that it was given, so those may be destroyed.
struct Descriptor {
  struct Attribute {
    cudnnBackendAttributeType_t type;
    std::string bytes;
  };

  cudnnBackendDescriptorType_t kind;
  bool finished = false;
  long engine = 0;
  std::map<int, Attribute> attributes{};
  std::map<int, std::vector<std::shared_ptr<const Descriptor>>> parts{};

  template <typename T = long>
  std::vector<T> values(int name, size_t count, cudnnBackendAttributeType_t type = CUDNN_TYPE_INT64) const {
    const auto found = attributes.find(name);
    require(found != attributes.end() && found->second.type == type && found->second.bytes.size() == count * sizeof(T));
    std::vector<T> result(count);
    std::memcpy(result.data(), found->second.bytes.data(), count * sizeof(T));
    return result;
  }

  const Descriptor& part(int name) const {
    require(parts.contains(name) && parts.at(name).size() == 1);
    return *parts.at(name)[0];
  }
};

// Integers and truth values are only ever virtual.
inline const std::map<int, Type> kTypes = {{CUDNN_DATA_FLOAT, Type::kFloat},
                                           {CUDNN_DATA_HALF, Type::kHalf},
                                           {CUDNN_DATA_BFLOAT16, Type::kBfloat},
                                           {CUDNN_DATA_INT32, Type::kFloat},
                                           {CUDNN_DATA_BOOLEAN, Type::kFloat}};

using Index = std::array<long, 5>;

struct Tensor : Array {
  long id, alignment;
  bool is_virtual;
  std::vector<long> axes, strides;  // N, C, H, W, or N, C, D, H, W

  explicit Tensor(const Descriptor& d)
      : Array{kTypes.at(d.values<int>(CUDNN_ATTR_TENSOR_DATA_TYPE, 1, CUDNN_TYPE_DATA_TYPE)[0])},
        id(d.values(CUDNN_ATTR_TENSOR_UNIQUE_ID, 1)[0]),
        alignment(d.values(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1)[0]),
        is_virtual(d.values<char>(CUDNN_ATTR_TENSOR_IS_VIRTUAL, 1, CUDNN_TYPE_BOOLEAN)[0]),
        axes(d.values(CUDNN_ATTR_TENSOR_DIMENSIONS, rank_of(d))),
        strides(d.values(CUDNN_ATTR_TENSOR_STRIDES, rank_of(d))) {}

  static size_t rank_of(const Descriptor& d) {
    const size_t rank = d.attributes.at(CUDNN_ATTR_TENSOR_DIMENSIONS).bytes.size() / sizeof(long);
    require(rank == 4 || rank == 5);
    return rank;
  }

  long index(const Index& at) const {
    long sum = 0;
    for (size_t a = 0; a < axes.size(); a++) sum += at[a] * strides[a];
    return sum;
  }

  template <typename Visit>
  void each(Visit visit) const {
    for (Index at{}; at[0] < axes[0];) {
      visit(at);
      for (size_t a = axes.size() - 1; ++at[a] == axes[a] && a > 0; a--) at[a] = 0;
    }
  }

  // Takes its address from a variant pack.
  void bind(const Descriptor& pack) {
    const size_t count = pack.attributes.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS).bytes.size() / sizeof(long);
    const auto ids = pack.values(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, count);
    const auto addresses = pack.values<CUdeviceptr>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, count, CUDNN_TYPE_VOID_PTR);
    require(std::ranges::count(ids, id) == 1);
    address = addresses[std::ranges::find(ids, id) - ids.begin()];
    require(address % alignment == 0);
  }

  long extent() const {
    long last = 0;
    for (size_t a = 0; a < axes.size(); a++) last += (axes[a] - 1) * strides[a];
    return last + 1;
  }

  // Reads each value once, since the checks of an access are slow.
  std::vector<double> read(bool tensor_cores) const {
    std::vector<double> values(extent());
    each([&](const Index& at) { values[index(at)] = get(index(at), tensor_cores); });
    return values;
  }
};

}  // namespace standin
