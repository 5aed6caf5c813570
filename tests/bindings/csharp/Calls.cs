// Uses every part of the binding, and misuses it as a game might. It runs with either library.
using System;
using Jostle;

static class Calls
{
    static void Expect(bool condition, string what)
    {
        if (!condition) throw new Exception("expected " + what);
    }

    static T Throws<T>(Action action) where T : Exception
    {
        try { action(); }
        catch (T error) { return error; }
        throw new Exception("expected " + typeof(T).Name);
    }

    static void Fails(Status status, string words, Action action)
    {
        JostleException error = Throws<JostleException>(action);
        Expect(error.Status == status && error.Message.Contains(words), $"{words}, not {error.Message}");
    }

    static Agent Soldier(ulong id, double x, double z) =>
        new Agent { Id = id, Position = new Double3(x, 0, z), Radius = 0.4f, Height = 1.8f, Mass = 80 };

    static Frame Begin(World world, params Agent[] agents)
    {
        Frame frame = world.BeginFrame();
        frame.AgentCount = agents.Length;
        new Span<Agent>(agents).CopyTo(frame.Agents);
        frame.Handoffs.Clear();
        return frame;
    }

    static Obstacle Slab(uint id, double x) => new Obstacle
    {
        Id = id, Shape = Shape.Box, Position = new Double3(x, 0, 0), HalfExtents = new Float3(1, 1, 1),
    };

    // Three platforms 1 m high, at x = 0, 10 and 20, and a wall at x = -5.
    static Geometry Platforms()
    {
        var geometry = new Geometry();
        var field = new Heightfield { Position = new Double3(-1, -1, 0), Spacing = new Float2(2, 2), Id = 1 };
        field.Columns = field.Rows = 2;
        geometry.Add(field, new float[] { 1, 1, 1, 1 }, new byte[1]);
        geometry.Add(new Mesh { Position = new Double3(10, 0, 1), Id = 2 },
                     new float[] { -2, -2, 0, 2, -2, 0, 0, 2, 0 }, new[] { 0, 1, 2, 0, 0, 1 });
        geometry.Add(Slab(3, 20));
        geometry.Add(new Plane { Position = new Double3(-5, 0, 0), Normal = new Float3(1, 0, 0), Id = 9 });
        return geometry;
    }

    static void AgentsStandOnEveryKindOfGeometry(World world)
    {
        Level level = world.CreateLevel(Platforms());
        Expect(level.Info.TriangleCount == 1 && level.Info.SkippedCount == 1, "one triangle of two");
        Geometry flipped = Platforms();
        flipped.Flags = GeometryFlags.FlipDiagonals;
        using (Level other = world.CreateLevel(flipped)) Expect(other.Info.Hash != level.Info.Hash, "another hash");
        Frame frame = Begin(world, Soldier(1, 0, 1), Soldier(2, 10, 1), Soldier(3, 20, 1), Soldier(4, 30, 1));
        frame.SetLevel(level);
        frame.ObstacleCount = frame.QueryCount = 1;
        frame.Obstacles.Fill(Slab(4, 30));
        frame.Queries.Fill(new Query
        {
            Kind = QueryKind.Sweep, Position = new Double3(-2, 0, 5), Direction = new Float3(-1, 0, 0), Distance = 9,
        });
        ulong sequence = world.Submit();
        level.Dispose();
        Output output = world.Wait(sequence);
        Result[] results = output.Results.ToArray();
        for (int i = 0; i < 4; i++) Expect(results[i].GroundId == i + 1, $"agent {i} on its platform");
        Hit[] hits = output.HitsOf(0).ToArray();
        Expect(output.Answers.Length == 1 && hits.Length == 1 && hits[0].Id == 9, "the ray to hit the wall");
        Expect(Math.Abs(hits[0].Distance - 3) < 1e-3, "the wall 3 m away");
    }

    static void KnocksMoveAgentsAndLandingsAreEvents(World world)
    {
        Agent[] agents = { Soldier(1, 0, 0), Soldier(2, 10, 0), Soldier(0, 20, 0) };
        Frame frame = Begin(world, agents);
        Profile profile = Profile.Default(1);
        Expect(profile.MaxSpeed == 100 && profile.PushResistance == 1, "the default profile");
        profile.Flags = ProfileFlags.Events;
        frame.ProfileCount = 1;
        frame.Profiles.Fill(profile);
        frame.Add(new Push { Id = 1, Impulse = new Float3(160, 0, 0) });
        frame.Add(new Blast { Position = new Double3(11, 0, 1), Radius = 3, Impulse = 400 });
        Expect(world.GetDescriptor() >= 0, "a descriptor");
        world.CheckRecording();
        Output output;
        Expect(world.TryWait(world.Submit(), 60000, out output), "the frame to be solved");
        output.Apply(agents);
        Expect(Math.Abs(agents[0].Velocity.X - 2) < 1e-3 && agents[1].Velocity.X < -1, "both to be knocked");
        Expect(output.Events.Length == 2 && output.Events.ToArray()[1].OtherKind == Kind.Geometry, "two events");
        Expect(output.RejectedCount == 1 && output.ExplainRejection(2).Contains("id"), "id 0 to be rejected");
        Expect(output.ExplainRejection(0) == null, "no reason for the others");
    }

    static unsafe void SpansAreTheRingItself(World world)
    {
        Frame frame = Begin(world, Soldier(1, 0, 0));
        Span<Agent> agents = frame.Agents;
        fixed (Agent* first = &agents[0]) first->Position.X = 7;
        GC.Collect();
        Expect(world.Wait(world.Submit()).Results.ToArray()[0].Position.X == 7, "the write to reach the solver");
    }

    static void AFrameMakesNoGarbage(World world)
    {
        Agent[] agents = { Soldier(1, 0, 0) };
        long before = 0;
        for (int tick = 0; tick < 100; tick++)
        {
            if (tick == 1) before = GC.GetAllocatedBytesForCurrentThread();
            Begin(world, agents).Add(new Push { Id = 1 });
            world.Wait(world.Submit()).Apply(agents);
        }
        Expect(GC.GetAllocatedBytesForCurrentThread() == before, "no allocation");
    }

    static void ErrorsAreExceptionsInTheLibrarysWords(World world)
    {
        Fails(Status.Invalid, "substeps is 99", () => World.Open(new Options { Substeps = 99 }));
        Fails(Status.Invalid, "count is 999", () => World.SetThreads(999));
        Expect(Throws<JostleException>(() => World.Open(preset: "größe")).Message.Contains("größe"), "UTF-8");
        Frame frame = world.BeginFrame();
        Fails(Status.Invalid, "AgentCount is 9", () => frame.AgentCount = 9);
        Fails(Status.Invalid, "QueryCount is -1", () => frame.QueryCount = -1);
        frame.Dt = 1;
        Fails(Status.Invalid, "dt is 1", () => world.Submit());
        var geometry = new Geometry();
        Throws<ArgumentException>(() => geometry.Add(new Heightfield { Columns = 9, Rows = 9 }, new float[80]));
        Throws<ArgumentException>(() => geometry.Add(new Mesh(), new float[8], new int[3]));
        geometry.Add(new Mesh(), new float[9], new[] { 0, 1, -1 });
        Fails(Status.Invalid, "meshes[0].indices[2]", () => world.CreateLevel(geometry));
    }

    static void WhatHasEndedThrowsInsteadOfTouchingItsMemory(World world)
    {
        Level level = world.CreateLevel(Platforms()), disposed = world.CreateLevel(Platforms());
        disposed.Dispose();
        disposed.Dispose();
        Frame frame = Begin(world, Soldier(1, 0, 0));
        Throws<ObjectDisposedException>(() => frame.SetLevel(disposed));
        Output old = world.Wait(world.Submit());
        Fails(Status.Invalid, "submitted", () => frame.Agents.Clear());
        Throws<ArgumentException>(() => old.Apply(new Agent[0]));
        Throws<ArgumentOutOfRangeException>(() => old.HitsOf(0));
        world.BeginFrame();
        Output output = world.Wait(world.Submit());
        frame = world.BeginFrame();
        Fails(Status.Expired, "begun again", () => old.Results.ToArray());
        world.Dispose();
        level.Dispose();
        Throws<ObjectDisposedException>(() => frame.Add(new Push()));
        Throws<ObjectDisposedException>(() => output.Results.ToArray());
        Throws<ObjectDisposedException>(() => world.BeginFrame());
        Throws<InvalidOperationException>(() => default(Output).Results.ToArray());
    }

    // docs/reference/engines.md says that an engine's rotations pass unchanged: about z, +x turns toward +y.
    static void RotationsFollowTheUsualFormulaWhereYIsUp()
    {
        using (World world = World.Open(new Options { MaxAgents = 1, UpAxis = Up.Y }))
        {
            var plank = new Obstacle { Id = 1, Shape = Shape.Box, HalfExtents = new Float3(3, 0.001f, 1) };
            plank.Rotation = new Float4(0, 0, (float)Math.Sin(0.25), (float)Math.Cos(0.25));
            plank.AngularVelocity = new Float3(0, 0, 6);
            Frame frame = world.BeginFrame();
            frame.ObstacleCount = frame.QueryCount = 1;
            frame.Obstacles.Fill(plank);
            frame.Queries.Fill(new Query
            {
                Kind = QueryKind.Sweep, Position = new Double3(1, 5, 0), Direction = new Float3(0, -1, 0), Distance = 9,
            });
            Hit hit = world.Wait(world.Submit()).HitsOf(0).ToArray()[0];
            Expect(Math.Abs(hit.Point.Y - Math.Tan(0.5 + 6.0 / 60)) < 0.01, "the plank's +x end to be raised");
        }
    }

    static void Main()
    {
        RotationsFollowTheUsualFormulaWhereYIsUp();
        var tests = new Action<World>[]
        {
            AgentsStandOnEveryKindOfGeometry, KnocksMoveAgentsAndLandingsAreEvents, SpansAreTheRingItself,
            AFrameMakesNoGarbage, ErrorsAreExceptionsInTheLibrarysWords,
            WhatHasEndedThrowsInsteadOfTouchingItsMemory,
        };
        foreach (Action<World> test in tests)
        {
            using (World world = World.Open(new Options { MaxAgents = 8 }))
            {
                Expect(world.Options.MaxAgents == 8 && world.Options.Solver == Solver.Pbd, "the options in effect");
                test(world);
            }
        }
    }
}
