// Prints C static assertions that compile only if the binding's structs and constants match <jostle.h>.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;
using Jostle;

static class Layout
{
    const BindingFlags Fields = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;

    static readonly Dictionary<Type, string> CTypes = new Dictionary<Type, string>
    {
        { typeof(ushort), "uint16_t" }, { typeof(uint), "uint32_t" }, { typeof(ulong), "uint64_t" },
        { typeof(float), "float" }, { typeof(Float2), "float[2]" }, { typeof(Float3), "float[3]" },
        { typeof(Float4), "float[4]" }, { typeof(Double3), "double[3]" },
    };

    static string Snake(string name) => Regex.Replace(name, "(?<=[a-z])(?=[A-Z])", "_").ToLowerInvariant();

    static string CName(Type type) =>
        CTypes.ContainsKey(type) ? CTypes[type] : "jostle_" + Snake(type.Name.Replace("Native", ""));

    static void Assert(string condition) => Console.WriteLine($"_Static_assert({condition}, \"C# differs\");");

    static string HasType(string member, Type type)
    {
        if (type == typeof(IntPtr)) return $"sizeof(&*{member}) == sizeof({member})";
        if (type.IsPointer) return HasType("*" + member, type.GetElementType());
        if (type.IsEnum) return HasType(member, Enum.GetUnderlyingType(type));
        return $"__builtin_types_compatible_p(__typeof__({member}), {CName(type)})";
    }

    static void PrintStruct(Type type)
    {
        string name = CName(type);
        Assert($"sizeof({name}) == {Marshal.SizeOf(type)}");
        foreach (FieldInfo field in type.GetFields(Fields))
        {
            string member = Regex.Replace(Snake(field.Name), @"^reserved(\d)$", "reserved[$1]");
            Assert($"offsetof({name}, {member}) == {Marshal.OffsetOf(type, field.Name)}");
            Assert(HasType($"(({name} *)0)->{member}", field.FieldType));
        }
    }

    static void PrintEnum(Type type)
    {
        string family = type == typeof(Status) ? "E" : Regex.Replace(type.Name, "(?<=.)(Flags|Rule|Kind)$", "");
        foreach (string name in Enum.GetNames(type).Except(new[] { "None", "Default" }))
        {
            string constant = Snake(name == "Ok" ? name : family + "_" + name).ToUpperInvariant();
            Assert($"JOSTLE_{constant} == {Convert.ToInt64(Enum.Parse(type, name))}");
        }
    }

    static void Main()
    {
        Console.WriteLine("#include <jostle.h>\n#include <stddef.h>");
        Assert($"JOSTLE_NO_TIMEOUT == {Options.NoTimeout}");
        Assert($"JOSTLE_SUBSTEPS_AUTO == {Options.SubstepsAuto}");
        foreach (Type type in typeof(World).Assembly.GetTypes().Where(type => type.Namespace == "Jostle"))
        {
            bool isRecord = type.IsValueType && !type.IsNested && type != typeof(Frame) && type != typeof(Output);
            if (type.IsEnum) PrintEnum(type);
            else if (isRecord && !CTypes.ContainsKey(type)) PrintStruct(type);
        }
    }
}
