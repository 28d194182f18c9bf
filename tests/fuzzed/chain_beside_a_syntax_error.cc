{{{{input.Type()==DataTypeUtils::ToType("bfloat16")|input.Type()==DataTypeUtils::ToType("float8e5m2")}}dif input{input.Type()==DataTypeUtils::ToType("bfloat16")||
        input.Type()==DataTypeUtils::ToType("float8e5m2")){ntinue;}
        input.Type()==DataTypeUtils::ToType("bfloat16")||input.Type()==DataTypeUtils::ToType("float8e5m2"){}}}}