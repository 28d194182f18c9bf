{}# 
{{Register(){const BuildKernelCreateInfoFn function_table[]{BuildKernelCreateInfo<>};function_table}}}