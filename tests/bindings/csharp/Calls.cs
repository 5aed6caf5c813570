// Tests every part of the C# binding, including the mistakes that a game might make. It runs with either library.
using System;
using Jostle;

static class Calls
{
    static void Expect(bool condition, string what)
    {
        if (!condition) throw new Exception("expected " + what);
    }

    static void ExpectEqual<T>(T actual, T expected, string what) =>
        Expect(Equals(actual, expected), $"{what} to be {expected}, not {actual}");

    static void ExpectNear(double actual, double expected, double tolerance, string what) =>
        Expect(Math.Abs(actual - expected) < tolerance, $"{what} to be near {expected}, not {actual}");

    static T Throws<T>(Action action) where T : Exception
    {
        try { action(); }
        catch (T error) { return error; }
        throw new Exception("expected " + typeof(T).Name);
    }

    static void Fails(Status status, string expectedText, Action action)
    {
        JostleException error = Throws<JostleException>(action);
        ExpectEqual(error.Status, status, "the status");
        Expect(error.Message.Contains(expectedText), $"{expectedText}, not {error.Message}");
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

    static Obstacle Cube(uint id, double x) => new Obstacle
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
        geometry.Add(Cube(3, 20));
        geometry.Add(new Plane { Position = new Double3(-5, 0, 0), Normal = new Float3(1, 0, 0), Id = 9 });
        return geometry;
    }

    static void AgentsStandOnEveryKindOfGeometry(World world)
    {
        Level level = world.CreateLevel(Platforms());
        ExpectEqual(level.Info.TriangleCount, 1u, "the number of triangles");
        ExpectEqual(level.Info.SkippedCount, 1u, "the number of degenerate triangles");
        Geometry flipped = Platforms();
        flipped.Flags = GeometryFlags.FlipDiagonals;
        using (Level other = world.CreateLevel(flipped)) Expect(other.Info.Hash != level.Info.Hash, "another hash");
        Frame frame = Begin(world, Soldier(1, 0, 1), Soldier(2, 10, 1), Soldier(3, 20, 1), Soldier(4, 30, 1));
        frame.SetLevel(level);
        frame.ObstacleCount = frame.QueryCount = 1;
        frame.Obstacles.Fill(Cube(4, 30));
        frame.Queries.Fill(new Query
        {
            Kind = QueryKind.Sweep, Position = new Double3(-2, 0, 5), Direction = new Float3(-1, 0, 0), Distance = 9,
        });
        ulong sequence = world.Submit();
        level.Dispose();
        Output output = world.Wait(sequence);
        Result[] results = output.Results.ToArray();
        for (int i = 0; i < 4; i++) ExpectEqual(results[i].GroundId, (uint)i + 1, $"the ground of agent {i}");
        Hit[] hits = output.HitsOf(0).ToArray();
        ExpectEqual(output.Answers.Length, 1, "the number of answers");
        ExpectEqual(hits.Length, 1, "the number of hits");
        ExpectEqual(hits[0].Id, 9ul, "the id that the ray hit");
        ExpectNear(hits[0].Distance, 3, 1e-3, "the distance to the wall");
    }

    static void ImpulsesMoveAgentsAndLandingsAreEvents(World world)
    {
        Agent[] agents = { Soldier(1, 0, 0), Soldier(2, 10, 0), Soldier(0, 20, 0) };
        Frame frame = Begin(world, agents);
        Profile profile = Profile.Default(1);
        ExpectEqual(profile.MaxSpeed, 100f, "the default MaxSpeed");
        ExpectEqual(profile.PushResistance, 1f, "the default PushResistance");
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
        ExpectNear(agents[0].Velocity.X, 2, 1e-3, "the velocity after the push");
        Expect(agents[1].Velocity.X < -1, $"a velocity below -1 after the blast, not {agents[1].Velocity.X}");
        ExpectEqual(output.Events.Length, 2, "the number of events");
        ExpectEqual(output.Events.ToArray()[1].OtherKind, Kind.Geometry, "the second event's OtherKind");
        ExpectEqual(output.RejectedCount, 1u, "the number of rejected agents");
        Expect(output.ExplainRejection(2).Contains("id"), $"a reason about the id, not {output.ExplainRejection(2)}");
        Expect(output.ExplainRejection(0) == null, "no reason for the others");
    }

    static unsafe void SpansPointIntoTheRing(World world)
    {
        Frame frame = Begin(world, Soldier(1, 0, 0));
        Span<Agent> agents = frame.Agents;
        fixed (Agent* first = &agents[0]) first->Position.X = 7;
        GC.Collect();
        Expect(world.Wait(world.Submit()).Results.ToArray()[0].Position.X == 7, "the write to reach the solver");
    }

    static void AFrameAllocatesNothing(World world)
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

    static void ErrorsBecomeExceptionsWithTheLibrarysMessage(World world)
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

    static void StaleObjectsThrowInsteadOfTouchingMemory(World world)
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
        Fails(Status.Expired, "has been reused", () => old.Results.ToArray());
        world.Dispose();
        level.Dispose();
        Throws<ObjectDisposedException>(() => frame.Add(new Push()));
        Throws<ObjectDisposedException>(() => output.Results.ToArray());
        Throws<ObjectDisposedException>(() => world.BeginFrame());
        Throws<InvalidOperationException>(() => default(Output).Results.ToArray());
    }

    // A game engine's rotations can be passed unchanged: a positive rotation about z turns +x toward +y.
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
            ExpectNear(hit.Point.Y, Math.Tan(0.5 + 6.0 / 60), 0.01, "the height of the plank's +x end");
        }
    }

    // The cube in layer 2 stands between the agents and the goal. They could walk through it, but the area bars it.
    static Output March(World world, Agent[] agents, Order[] orders)
    {
        Frame frame = Begin(world, agents);
        frame.Handoffs.Fill(new Handoff { MaxAcceleration = 20 });
        frame.ProfileCount = frame.ObstacleCount = frame.AreaCount = frame.GoalCount = frame.QueryCount = 1;
        Profile profile = Profile.Default(1);
        profile.Mask = 1;
        profile.Flags = ProfileFlags.Avoids;
        frame.Profiles.Fill(profile);
        Obstacle pond = Cube(1, 4);
        pond.Layer = 2;
        frame.Obstacles.Fill(pond);
        frame.Areas.Fill(new Area { Layer = 2, Flags = AreaFlags.Barred });
        frame.Goals.Fill(new Goal { Id = 7, Position = new Double3(8, 0, 0) });
        new Span<Order>(orders).CopyTo(frame.Orders);
        frame.Queries.Fill(new Query
        {
            Kind = QueryKind.Path, Direction = new Float3(8, 0, 0), Filter = new Filter { IgnoreId = 1 }, MaxHits = 8,
        });
        Output output = world.Wait(world.Submit());
        output.Apply(agents);
        output.Orders.CopyTo(orders);
        return output;
    }

    static void AnAgentFollowsItsOrderAroundABarredArea()
    {
        using (World world = World.Open(new Options { MaxAgents = 2, MaxGoals = 1, MaxAreas = 1, RouteCacheMib = 64 }))
        {
            ExpectEqual(world.Options.RouteCacheMib, 64u, "RouteCacheMib");
            Agent[] agents = { Soldier(1, 0, 0), Soldier(2, -5, 0) };
            Order[] orders = { new Order { Goal = 7, Speed = 4 }, new Order { Goal = 9, Speed = 4 } };
            Output output = March(world, agents, orders);
            Expect(orders[0].Memory != 0, "the order's memory to change");
            Expect(output.ExplainRejection(1).Contains("order.goal is 9"), "a reason about the goal");
            Hit[] corners = output.HitsOf(0).ToArray();
            ExpectEqual(corners[0].Kind, Kind.Corner, "the kind of a path's hit");
            ExpectNear(corners[corners.Length - 1].Distance, 9, 0.8, "the length of the detour");
            for (int tick = 0; tick < 600 && (output.Results.ToArray()[0].Flags & ResultFlags.Arrived) == 0; tick++)
                output = March(world, agents, orders);
            Expect((output.Results.ToArray()[0].Flags & ResultFlags.Arrived) != 0, "the agent to arrive");
            ExpectNear(agents[0].Position.X, 8, 0.5, "where the agent stopped");
        }
    }

    static void AWorldWithoutMaxGoalsHasNoOrders(World world)
    {
        Frame frame = Begin(world, Soldier(1, 0, 0));
        Fails(Status.Invalid, "GoalCount is 1", () => frame.GoalCount = 1);
        ExpectEqual(frame.Orders.Length, 0, "the number of the frame's orders");
        ExpectEqual(world.Wait(world.Submit()).Orders.Length, 0, "the number of the output's orders");
    }

    static void AContinuedFrameHasTheResultsOfThoseThatMoved(World world)
    {
        Frame frame = Begin(world, Soldier(1, 0, 0), Soldier(2, 5, 0), Soldier(3, 10, 0));
        frame.Handoffs[1].Impulse = new Float3(80, 0, 0);
        ulong sequence = world.Submit();
        Fails(Status.Busy, "wait for frame 1", () => world.ContinueFrame());
        world.Wait(sequence);

        frame = world.ContinueFrame();
        ExpectEqual(frame.Agents[1].Velocity.X, 1f, "the velocity from the impulse");
        Output output = world.Wait(world.Submit());
        ExpectEqual(output.Results[1].Velocity.X, 1f, "the velocity once the impulse is spent");
        ExpectEqual(output.NextMoved(0), 1, "the first that moved");
        ExpectEqual(output.NextMoved(2), -1, "the next that moved");
    }

    static void Main()
    {
        AnAgentFollowsItsOrderAroundABarredArea();
        RotationsFollowTheUsualFormulaWhereYIsUp();
        var tests = new Action<World>[]
        {
            AgentsStandOnEveryKindOfGeometry, ImpulsesMoveAgentsAndLandingsAreEvents, SpansPointIntoTheRing,
            AFrameAllocatesNothing, ErrorsBecomeExceptionsWithTheLibrarysMessage,
            StaleObjectsThrowInsteadOfTouchingMemory, AWorldWithoutMaxGoalsHasNoOrders,
            AContinuedFrameHasTheResultsOfThoseThatMoved,
        };
        foreach (Action<World> test in tests)
        {
            using (World world = World.Open(new Options { MaxAgents = 8 }))
            {
                ExpectEqual(world.Options.MaxAgents, 8u, "MaxAgents");
                ExpectEqual(world.Options.Solver, Solver.Pbd, "the default solver");
                test(world);
            }
        }
    }
}
