/* The benchmark's driver for Jolt, used by the walk study. Each walker is a CharacterVirtual, and all run on
 * one thread. tests/bench/studies/walk_scene.h describes the protocol.
 *
 * Jolt gets its best case: one static mesh with back faces ignored, no inner bodies, listeners or collisions
 * between characters, no physics step, and neighbouring walkers updated consecutively. Only ExtendedUpdate is
 * timed. */
#include <Jolt/Jolt.h>

#include <Jolt/ConfigurationString.h>
#include <Jolt/Core/Factory.h>
#include <Jolt/Core/TempAllocator.h>
#include <Jolt/Physics/Body/BodyCreationSettings.h>
#include <Jolt/Physics/Character/CharacterVirtual.h>
#include <Jolt/Physics/Collision/BroadPhase/BroadPhaseLayerInterfaceTable.h>
#include <Jolt/Physics/Collision/Shape/CapsuleShape.h>
#include <Jolt/Physics/Collision/Shape/MeshShape.h>
#include <Jolt/Physics/PhysicsSystem.h>
#include <Jolt/RegisterTypes.h>
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <sys/socket.h>
#include <unistd.h>
#include <vector>

#include "client/ctl/bench/scene.h"
#include "tests/bench/studies/walk_scene.h"

using namespace JPH;

namespace {

struct Walker {
    uint32_t index;
    RVec3 start, before_frame;
    Ref<CharacterVirtual> character;
};

/* `system` points to the members declared before it. The default filters let everything collide. */
struct Scene {
    struct walk_scene walk {};
    BroadPhaseLayerInterfaceTable layers{1, 1};
    ObjectVsBroadPhaseLayerFilter broad_phase_filter;
    ObjectLayerPairFilter pair_filter;
    TempAllocatorImpl allocator{16 << 20};
    PhysicsSystem system;
    std::vector<Walker> walkers;
};

bool receive(void *bytes, size_t size) {
    return recv(STDOUT_FILENO, bytes, size, MSG_WAITALL) == static_cast<ssize_t>(size);
}

bool reply(const void *bytes, size_t size) {
    return send(STDOUT_FILENO, bytes, size, MSG_NOSIGNAL) == static_cast<ssize_t>(size);
}

/* Jolt merges shared vertices, which lets it recognise the internal edges of a surface. */
bool add_mesh(Scene &scene) {
    std::vector<Float3> corners(3 * static_cast<size_t>(scene.walk.triangle_count));
    if (!receive(corners.data(), corners.size() * sizeof(Float3))) return false;
    TriangleList triangles;
    for (size_t i = 0; i < corners.size(); i += 3)
        triangles.emplace_back(corners[i], corners[i + 1], corners[i + 2]);
    const Shape::ShapeResult shape = MeshShapeSettings(triangles).Create();
    if (shape.HasError()) {
        (void)std::fprintf(stderr, "Jolt: %s\n", shape.GetError().c_str());
        return false;
    }
    scene.layers.MapObjectToBroadPhaseLayer(0, BroadPhaseLayer(0));
    scene.system.Init(1, 0, 1, 1, scene.layers, scene.broad_phase_filter, scene.pair_filter);
    scene.system.GetBodyInterface().CreateAndAddBody(
        BodyCreationSettings(shape.Get(), RVec3::sZero(), Quat::sIdentity(), EMotionType::Static, 0),
        EActivation::DontActivate);
    scene.system.OptimizeBroadPhase();
    return true;
}

/* Walkers are sorted into strips 8 m wide, so that each finds the previous walker's triangles in the
 * cache. */
void add_walkers(Scene &scene) {
    for (uint32_t i = 0; i < scene.walk.walker_count; i++) {
        const float *start = scene.walk.starts[i];
        scene.walkers.push_back({i, RVec3(start[0], start[1], start[2]), RVec3::sZero(), nullptr});
    }
    const auto place = [](const Walker &walker) {
        return std::make_pair(std::floor(walker.start.GetZ() / 8), walker.start.GetX());
    };
    std::sort(scene.walkers.begin(), scene.walkers.end(),
              [&](const Walker &a, const Walker &b) { return place(a) < place(b); });

    CharacterVirtualSettings settings;
    settings.mShape = new CapsuleShape(WALK_HEIGHT / 2 - WALK_RADIUS, WALK_RADIUS);
    settings.mShapeOffset = Vec3(0, WALK_HEIGHT / 2, 0);
    settings.mSupportingVolume = Plane(Vec3::sAxisY(), -WALK_RADIUS);
    settings.mMaxSlopeAngle = scene.walk.max_slope;
    settings.mBackFaceMode = EBackFaceMode::IgnoreBackFaces;
    for (Walker &walker : scene.walkers) {
        settings.mID = CharacterID::sNextCharacterID();
        walker.character = new CharacterVirtual(&settings, walker.start, Quat::sIdentity(), &scene.system);
    }
}

/* Sets the velocity as ExtendedUpdate's documentation asks. As in jostle, a walker cannot steer in the
 * air. */
void steer(const Scene &scene, Walker &walker, uint32_t frame) {
    CharacterVirtual &character = *walker.character;
    Vec3 velocity = character.GetLinearVelocity();
    if (character.GetPosition().GetY() < scene.walk.fall_y) {
        character.SetPosition(walker.start);
        velocity = Vec3::sZero();
    } else if (character.IsSupported()) {
        float heading[2];
        walk_heading(walker.index, frame, heading);
        const bool stands = character.GetGroundState() == CharacterVirtual::EGroundState::OnGround;
        velocity = Vec3(heading[0], stands ? 0 : velocity.GetY(), heading[1]);
    }
    character.SetLinearVelocity(velocity - Vec3(0, scene.walk.gravity * SCENE_DT_S, 0));
    walker.before_frame = character.GetPosition();
}

walk_frame runner_step(Scene &scene, uint32_t frame) {
    for (Walker &walker : scene.walkers) steer(scene, walker, frame);
    CharacterVirtual::ExtendedUpdateSettings settings;
    settings.mWalkStairsStepUp = Vec3(0, scene.walk.step_height, 0);
    settings.mStickToFloorStepDown = -settings.mWalkStairsStepUp;
    const Vec3 gravity(0, -scene.walk.gravity, 0);

    const auto start = std::chrono::steady_clock::now();
    for (const Walker &walker : scene.walkers)
        walker.character->ExtendedUpdate(SCENE_DT_S, gravity, settings, {}, {}, {}, {}, scene.allocator);
    const std::chrono::nanoseconds duration = std::chrono::steady_clock::now() - start;

    walk_frame result = {static_cast<uint64_t>(duration.count()), 0, 0};
    for (const Walker &walker : scene.walkers) {
        const Vec3 moved(walker.character->GetPosition() - walker.before_frame);
        result.grounded_count +=
            walker.character->GetGroundState() == CharacterVirtual::EGroundState::OnGround;
        result.distance += std::hypot(moved.GetX(), moved.GetZ());
    }
    return result;
}

bool play(Scene &scene) {
    if (!receive(&scene.walk, sizeof scene.walk) || !add_mesh(scene)) return false;
    add_walkers(scene);
    jolt_description description = {};
    (void)std::snprintf(description.text, sizeof description.text, "version %d.%d.%d, %s", JPH_VERSION_MAJOR,
                        JPH_VERSION_MINOR, JPH_VERSION_PATCH, GetConfigurationString());
    bool replied = reply(&description, sizeof description);
    char go = 0;
    for (uint32_t frame = 0; replied && receive(&go, 1); frame++) {
        const walk_frame result = runner_step(scene, frame);
        replied = reply(&result, sizeof result);
    }
    return replied;
}

} // namespace

int main() {
    if (!VerifyJoltVersionID()) {
        (void)std::fputs("Jolt was built with other definitions than its driver: set JOLT_FLAGS\n", stderr);
        return 1;
    }
    RegisterDefaultAllocator();
    Factory factory;
    Factory::sInstance = &factory;
    RegisterTypes();
    Scene scene;
    const bool played = play(scene);
    UnregisterTypes();
    Factory::sInstance = nullptr;
    return played ? 0 : 1;
}
