// A port of client/examples/game.c, in which a thousand soldiers rush to one flag. It prints the same hash.
using System;
using Jostle;

static class Game
{
    const int Soldiers = 1000;

    static Agent[] CreateSoldiers()
    {
        var soldiers = new Agent[Soldiers];
        for (int i = 0; i < Soldiers; i++)
        {
            var feet = new Double3(i % 40 - 19.5, i / 40 - 12.0, 0); // metres, z up
            soldiers[i] = new Agent { Id = (ulong)i + 1, Position = feet, Radius = 0.4f, Height = 1.8f, Mass = 80 };
        }
        return soldiers;
    }

    static ulong Tick(World world, Agent[] soldiers)
    {
        Frame frame = world.BeginFrame();
        frame.AgentCount = Soldiers;
        Span<Agent> agents = frame.Agents;
        Span<Handoff> handoffs = frame.Handoffs;
        for (int i = 0; i < Soldiers; i++)
        {
            float x = (float)soldiers[i].Position.X, y = (float)soldiers[i].Position.Y;
            agents[i] = soldiers[i];
            handoffs[i] = new Handoff { DesiredVelocity = new Float3(-x / 8, -y / 8, 0), MaxAcceleration = 10 };
        }
        ulong sequence = world.Submit(); // returns at once: do other work here
        Output output = world.Wait(sequence);
        output.Apply(soldiers);
        return output.Hash;
    }

    static int Main()
    {
        try
        {
            using (World world = World.Open())
            {
                Agent[] soldiers = CreateSoldiers();
                ulong hash = 0;
                for (int tick = 0; tick < 300; tick++) hash = Tick(world, soldiers);
                Console.WriteLine($"hash after 5 s: {hash:x16}");
                return 0;
            }
        }
        catch (JostleException error)
        {
            Console.Error.WriteLine(error.Message);
            return 1;
        }
    }
}
