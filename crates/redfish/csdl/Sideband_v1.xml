<?xml version="1.0" encoding="UTF-8"?>
<!-- What Sideband serves under Oem/Sideband. -->
<edmx:Edmx xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" Version="4.0">
  <edmx:Reference Uri="http://docs.oasis-open.org/odata/odata/v4.0/errata03/csd01/complete/vocabularies/Org.OData.Core.V1.xml">
    <edmx:Include Namespace="Org.OData.Core.V1" Alias="OData"/>
  </edmx:Reference>
  <edmx:Reference Uri="http://redfish.dmtf.org/schemas/v1/RedfishExtensions_v1.xml">
    <edmx:Include Namespace="RedfishExtensions.v1_0_0" Alias="Redfish"/>
  </edmx:Reference>
  <edmx:Reference Uri="http://redfish.dmtf.org/schemas/v1/Resource_v1.xml">
    <edmx:Include Namespace="Resource"/>
  </edmx:Reference>
  <edmx:Reference Uri="http://redfish.dmtf.org/schemas/v1/ComponentIntegrity_v1.xml">
    <edmx:Include Namespace="ComponentIntegrity.v1_0_0"/>
  </edmx:Reference>
  <edmx:DataServices>
    <Schema xmlns="http://docs.oasis-open.org/odata/ns/edm" Namespace="Sideband">
      <Annotation Term="Redfish.OwningEntity" String="Sideband"/>
      <Action Name="Attest" IsBound="true">
        <Annotation Term="OData.Description" String="Attests the device again, and ends when there is a new verdict."/>
        <Parameter Name="ComponentIntegrity" Type="ComponentIntegrity.v1_0_0.OemActions"/>
      </Action>
    </Schema>
    <Schema xmlns="http://docs.oasis-open.org/odata/ns/edm" Namespace="Sideband.v1_0_0">
      <Annotation Term="Redfish.OwningEntity" String="Sideband"/>
      <ComplexType Name="Firmware" BaseType="Resource.OemObject">
        <Annotation Term="OData.AdditionalProperties" Bool="false"/>
        <Annotation Term="OData.Description" String="What a device will run next, and how to make it."/>
        <Property Name="PendingVersion" Type="Edm.String">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Read"/>
          <Annotation Term="OData.Description" String="The version that runs after the next activation."/>
        </Property>
        <Property Name="Activation" Type="Collection(Sideband.v1_0_0.Activation)" Nullable="false">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Read"/>
          <Annotation Term="OData.Description" String="Any one of these activates it."/>
        </Property>
      </ComplexType>
      <ComplexType Name="Source" BaseType="Resource.OemObject">
        <Annotation Term="OData.AdditionalProperties" Bool="false"/>
        <Annotation Term="OData.Description" String="How an aggregation source is recognised."/>
        <Property Name="CertificateString" Type="Edm.String">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/ReadWrite"/>
          <Annotation Term="OData.Description" String="In PEM, its own HTTPS certificate or that of its issuer."/>
        </Property>
      </ComplexType>
      <ComplexType Name="Activation">
        <Annotation Term="OData.AdditionalProperties" Bool="false"/>
        <Annotation Term="OData.Description" String="One way to activate firmware."/>
        <Property Name="Method" Type="Sideband.v1_0_0.ActivationMethod" Nullable="false">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Read"/>
          <Annotation Term="OData.Description" String="As the device lists it."/>
        </Property>
        <Property Name="Precondition" Type="Edm.String">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Read"/>
          <Annotation Term="OData.Description" String="What must hold first."/>
        </Property>
      </ComplexType>
      <EnumType Name="ActivationMethod">
        <Member Name="Automatic"/>
        <Member Name="SelfContained"/>
        <Member Name="Reset"/>
        <Member Name="Reboot"/>
        <Member Name="DcCycle"/>
        <Member Name="AcCycle"/>
      </EnumType>
      <ComplexType Name="Update" BaseType="Resource.OemObject">
        <Annotation Term="OData.AdditionalProperties" Bool="false"/>
        <Annotation Term="OData.Description" String="How far the latest firmware update is."/>
        <Property Name="SecondsLeft" Type="Edm.Int64">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Read"/>
          <Annotation Term="OData.Description" String="An estimate, for the transfers."/>
        </Property>
        <Property Name="Devices" Type="Collection(Sideband.v1_0_0.UpdatedDevice)" Nullable="false">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Read"/>
          <Annotation Term="OData.Description" String="The devices that it is for."/>
        </Property>
      </ComplexType>
      <ComplexType Name="Account" BaseType="Resource.OemObject">
        <Annotation Term="OData.AdditionalProperties" Bool="false"/>
        <Annotation Term="OData.Description" String="What a ManagerAccount takes beside the standard's properties."/>
        <Property Name="IPMIPassword" Type="Edm.String">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Write"/>
          <Annotation Term="OData.Description" String="The password for IPMI, which must differ from Password."/>
        </Property>
      </ComplexType>
      <ComplexType Name="UpdatedDevice">
        <Annotation Term="OData.AdditionalProperties" Bool="false"/>
        <Annotation Term="OData.Description" String="One device in an update."/>
        <Property Name="Name" Type="Edm.String" Nullable="false">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Read"/>
          <Annotation Term="OData.Description" String="Its slot."/>
        </Property>
        <Property Name="PercentComplete" Type="Edm.Int64" Nullable="false">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Read"/>
          <Annotation Term="OData.Description" String="By bytes."/>
        </Property>
        <Property Name="Firmware" Type="Collection(Edm.String)" Nullable="false">
          <Annotation Term="OData.Permissions" EnumMember="OData.Permission/Read"/>
          <Annotation Term="OData.Description" String="The IDs of its members of the firmware inventory that are updated."/>
        </Property>
      </ComplexType>
    </Schema>
  </edmx:DataServices>
</edmx:Edmx>
