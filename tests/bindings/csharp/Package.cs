// Runs the other programs of this folder and Game.cs from one assembly, since each build takes seconds. It also tests
// how the NuGet package chooses its library, which a process can do only once.
// Usage: tests embedded|daemon|LIBJOSTLE CLASS.METHOD
using System;
using System.IO;
using System.Linq;
using System.Reflection;
using Jostle;

static class Package
{
    static void Report(Action action)
    {
        try { action(); }
        catch (Exception error) { Console.WriteLine($"{error.GetType().Name}: {error.Message}"); }
    }

    static void AskForTheDaemonLate()
    {
        Profile.Default(1);
        Report(() => World.UseDaemon());
        World.Open().Dispose();
    }

    static void AskForAMissingLibrary()
    {
        Report(() => World.UseDaemon("./absent.so"));
        World.Open().Dispose();
    }

    static void OpenWithTheDaemonsArguments()
    {
        Report(() => World.Open(name: "arena").Dispose());
        Report(() => World.Open(socket: Environment.GetEnvironmentVariable("JOSTLE_SOCKET")).Dispose());
    }

    static void PrintLoadedLibraries()
    {
        World.Open().Dispose();
        var mappings = File.ReadLines("/proc/self/maps").Where(line => line.Contains("/libjostle"));
        foreach (string path in mappings.Select(line => line.Substring(line.IndexOf('/'))).Distinct())
            Console.WriteLine(path);
    }

    static int Main(string[] args)
    {
        if (args[0] != "embedded") World.UseDaemon(args[0] == "daemon" ? null : args[0]);
        string[] names = args[1].Split('.');
        MethodInfo method = Type.GetType(names[0]).GetMethod(names[1], BindingFlags.Static | BindingFlags.NonPublic);
        return method.Invoke(null, null) as int? ?? 0;
    }
}
