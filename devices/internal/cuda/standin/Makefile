# Builds the stand-ins into OUT, with the CUDA pieces in PIECES. The script build runs this.

KERNELS := ../kernels/src
TARGET := targets/x86_64-linux
CXXFLAGS := -std=c++20 -O2 -fPIC -fno-semantic-interposition -Wall -Wextra -Werror \
	-isystem $(PIECES)/headers/$(TARGET)/include
LDFLAGS := -shared -Wl,-Bsymbolic,--no-undefined,-z,nodelete

# A GPU fuses multiplies and adds too. The file hooks.cpp answers the sanitizers' calls.
KERNEL_FLAGS := -x c++ -include src/dialect.h -mfma -mf16c -fno-exceptions -fno-strict-aliasing -Wno-unknown-pragmas \
	-fsanitize=thread,bounds --param tsan-instrument-func-entry-exit=0

DRIVER := context copies grid hooks memory modules queue report streams
OBJECTS := $(DRIVER:%=$(OUT)/%.o) $(patsubst $(KERNELS)/%.cu,$(OUT)/%.cu.o,$(wildcard $(KERNELS)/*.cu))

.PHONY: driver libraries nccl
driver: $(OUT)/libcuda.so.1
libraries: $(OUT)/libraries/libcublasLt.so.12 $(OUT)/libraries/libcudnn.so.9
	for part in graph heuristic engines_precompiled engines_runtime_compiled; do \
		ln -sf libcudnn.so.9 $(OUT)/libraries/libcudnn_$$part.so.9; done
nccl: $(OUT)/nccl/libnccl.so.2

$(OUT)/libcuda.so.1: $(OBJECTS)
	$(CXX) $(LDFLAGS) -Wl,-soname,libcuda.so.1,--version-script,src/exports.map $^ -o $@

$(OUT)/%.o: src/%.cpp
	$(CXX) $(CXXFLAGS) -c $< -o $@

$(OUT)/%.cu.o: $(KERNELS)/%.cu
	$(CXX) $(CXXFLAGS) $(KERNEL_FLAGS) -c $< -o $@

$(OUT)/libraries/libcublasLt.so.12: src/cublas.cpp
$(OUT)/libraries/libcudnn.so.9: src/cudnn.cpp
$(OUT)/nccl/libnccl.so.2: src/nccl.cpp
$(OUT)/libraries/libcublasLt.so.12 $(OUT)/libraries/libcudnn.so.9 $(OUT)/nccl/libnccl.so.2: $(OUT)/libcuda.so.1
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -isystem $(PIECES)/$(notdir $(@D))/include -isystem $(PIECES)/$(notdir $(@D))/$(TARGET)/include \
		$(LDFLAGS) -Wl,-soname,$(@F),-rpath,'$$ORIGIN/..' $(filter %.cpp,$^) $(OUT)/libcuda.so.1 -o $@
