namespace{class ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp,kOnnxDomain,1,Abs);}namespace RNonnxruntime
# 
{{Register(){const BuildKernelCreateInfoFn function_table[]{BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kEp,kOnnxDomain,1,Abs)>};function_table}}}